import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { subscribe } from "../../support/api.js";
import { startTenon, tenon } from "../../support/command.js";
import { DUMMY, instanceOf, STDOUT } from "../../support/documents.js";
import { idle, waiting } from "../../support/idle-documents.js";
import { startRunner } from "../../support/runner.js";
import { scratchDirectory } from "../../support/scratch.js";
import { until } from "../../support/until.js";

const PROBE =
  "local b = registry:getBuilder('org.apache.bifromq.tenon.stdout-sink@0.1.0')\nsetTimeout(1000)\nfunction main(event)\n  if event.type == 'timer' then\n    b:setMessage('hello')\n    emit(b:build())\n  end\nend";

function snapshot(directory: string) {
  const names = readdirSync(directory, { recursive: true, encoding: "utf8" }).sort();
  return names.map((name) => [name, statSync(join(directory, name)).isFile() && readFileSync(join(directory, name))]);
}

/** Starts a Runner that must refuse, with one line and status 1, and gives that line. */
async function refusal(directory: string, config: unknown) {
  writeFileSync(join(directory, "other.jsonc"), JSON.stringify(config));
  const { status, stderr } = await tenon(["--config", "other.jsonc"], { cwd: directory });
  expect(status).toBe(1);
  expect(stderr).not.toMatch(/\n\s+at /);
  expect(stderr.match(/^tenon: /gm)).toHaveLength(1);
  return stderr;
}

test("a Document prints hello once, and again after the Runner restarts", async () => {
  const first = await startRunner();
  const { headers } = await first.put({
    specVersion: "1",
    id: "hello",
    pluginInstances: { idle: instanceOf(DUMMY), console: instanceOf(STDOUT) },
    flows: { probe: { source: "idle", sinks: ["console"], process: { script: PROBE } } },
  });
  for (const start of [() => first, () => startRunner({ directory: first.directory })]) {
    const runner = await start();
    const output = await subscribe(runner, "/pipelines/hello/diagnostics?target=plugin:console&tail=10");
    const status = await runner.untilRunning("hello");
    expect(status).toMatchObject({ documentEtag: headers.etag, appliedDocumentEtag: headers.etag });
    await until(() => output.named("diagnostic").length > 0);
    expect((await runner.stop()).status).toBe(0);
    await output.ended;
    expect(output.named("diagnostic").map(({ text }) => text)).toEqual([expect.stringMatching(/^\S+Z hello$/)]);
    expect(output.named("closed")).toEqual([{ reason: "runner_shutting_down" }]);
  }
});

test("the state directory is private and the socket is for the group, whatever the umask", async () => {
  const runner = await startRunner({ through: ["sh", "-c", 'umask 0; exec "$@"', "sh"] });
  expect(statSync(runner.stateDirectory).mode & 0o777).toBe(0o700);
  expect(statSync(runner.socketPath).mode & 0o777).toBe(0o660);
});

test("a start that is refused says why in one message and changes nothing saved", async () => {
  const runner = await startRunner();
  const { directory, stateDirectory, socketPath } = runner;
  await runner.put(waiting("kept"));
  const before = snapshot(stateDirectory);

  expect(await refusal(directory, { stateDirectory })).toContain(
    `another Runner (pid ${runner.child.pid}) is using the state directory ${stateDirectory}`,
  );
  expect(await refusal(directory, { stateDirectory, htp: {} })).toMatch(/other\.jsonc:1:\d+: .*"htp"/);
  expect(await refusal(directory, { stateDirectory, http: { socketPath: "s".repeat(120) } })).toMatch(
    /too long.*Set http\.socketPath/,
  );
  expect(await refusal(directory, { stateDirectory: "elsewhere", http: { socketPath } })).toContain(
    "another process is listening",
  );
  expect(snapshot(stateDirectory)).toEqual(before);
  expect((await runner.request("GET", "/documents/kept")).status).toBe(200);
});

test.each([
  ["state of a newer format", "format.json", '{"version":2}', /has format 2.*newer Tenon/],
  ["somebody else's folder", "data", "theirs", /not a Tenon state directory/],
])("%s is refused untouched", async (_name, file, content, message) => {
  const directory = scratchDirectory();
  const stateDirectory = join(directory, "state");
  mkdirSync(stateDirectory);
  writeFileSync(join(stateDirectory, file), content);
  const before = [snapshot(stateDirectory), statSync(stateDirectory).mode];
  expect(await refusal(directory, { stateDirectory })).toMatch(message);
  expect([snapshot(stateDirectory), statSync(stateDirectory).mode]).toEqual(before);
});

test("of Runners that start together after a crash, exactly one gets the state", async () => {
  const crashed = await startRunner();
  await crashed.stop("SIGKILL");
  const racers = [1, 2, 3].map(() => startTenon(["serve", "--config", "runner.jsonc"], { cwd: crashed.directory }));
  await until(() => racers.every(({ output }) => /Runner ready|tenon: /.test(output.stderr)));
  expect(racers.filter(({ output }) => output.stderr.includes("Runner ready"))).toHaveLength(1);
  expect(racers.filter(({ output }) => output.stderr.includes("another Runner"))).toHaveLength(2);
});

test("a state directory deeper than a socket path allows works, and leaves no socket folder after a crash", async () => {
  const directory = scratchDirectory();
  const temporary = join(directory, "t");
  mkdirSync(temporary);
  const config = { stateDirectory: join(directory, "deep ".repeat(30)), http: { socketPath: "state/tenon.sock" } };
  const options = { directory, config, env: { TMPDIR: temporary, RUNTIME_DIRECTORY: undefined } };
  const first = await startRunner(options);
  await first.apply(idle("deep"));
  expect(readdirSync(temporary)).toHaveLength(1);
  expect(await refusal(directory, config)).toContain("another Runner");
  await first.stop("SIGKILL");

  const second = await startRunner(options);
  await second.untilRunning("deep");
  await second.stop();
  expect(readdirSync(temporary)).toEqual([]);
});
