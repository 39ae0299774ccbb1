import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCommand, startTenon, TENON } from "../../support/command.js";
import { fileToFile, instanceOf, lineScript } from "../../support/documents.js";
import { startRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

const NOISY = lineScript("(print(line) or assert(not line:find('bad'), 'refused ' .. line:sub(1, 3))) and line");

async function start(input = "") {
  const runner = await startRunner();
  const options = { cwd: runner.directory, env: { TENON_SOCKET: runner.socketPath } };
  const append = (text: string | Buffer) => appendFileSync(join(runner.directory, "in.txt"), text);
  append(input);
  const begin = (...args: string[]) => startTenon(args, options);
  return { runner, options, append, begin, run: (...args: string[]) => begin(...args).exited };
}

test("status puts trouble first, says why, and gives the same as JSON", async () => {
  const { runner, run } = await start("a\nb\n");
  await runner.apply(fileToFile({ id: "a-fine" }));
  const broken = fileToFile({ id: "z-broken" });
  broken.pluginInstances.output = instanceOf("com.example.absent@1.0.0");
  await runner.put(broken);
  await runner.untilStatus("z-broken", ({ state }) => state === "unready");
  const { documentEtag } = await runner.untilStatus("a-fine", ({ flows }) => flows[0].ok === 2);

  const [all, one, json, unknown] = await Promise.all(
    [[], ["a-fine"], ["--json"], ["nope"]].map((args) => run("status", ...args)),
  );
  expect(all.stdout).toMatch(/^PIPELINE .*\nz-broken +✖ unready .*\na-fine +● running +0 +0 /);
  expect(all.stdout).toMatch(/error: z-broken: The saved Document cannot run.*\n .*com\.example\.absent/);
  expect(one.stdout).toContain(`saved ${documentEtag.slice(1, 9)}, applied ${documentEtag.slice(1, 9)}`);
  expect(one.stdout).toMatch(/^main +input → output +0 +0 +2 +2 +2 +0 +0 +0$/m);
  expect(JSON.parse(json.stdout)).toMatchObject({
    health: { status: "degraded" },
    pipelines: [{ id: "a-fine", flows: [{ ok: 2, perSecond: { input: 0 } }] }, { state: "unready" }],
  });
  expect(unknown).toMatchObject({ status: 1, stderr: expect.stringContaining('It has "a-fine", "z-broken".') });
});

test("get gives the saved bytes, and delete keeps the data until it is purged", async () => {
  const { runner, run } = await start("a\n");
  const id = "../ü x%2F";
  const text = `\ufeff// kept as it is\r\n${JSON.stringify(fileToFile({ id }))}`;
  await runner.put(text, id);
  await runner.untilRunning(id);
  expect(await run("get", id)).toEqual({ status: 0, stdout: text, stderr: "" });

  const data = () => readdirSync(join(runner.stateDirectory, "data"));
  expect(await run("delete", id)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("tenon delete '../ü x%2F' --purge"),
  });
  expect(data()).toHaveLength(1);
  expect(await run("delete", id)).toMatchObject({ status: 1, stderr: expect.stringContaining("has no Pipeline") });
  expect((await run("delete", id, "--purge")).status).toBe(0);
  expect(data()).toEqual([]);
});

test("logs shows recent lines, follows new ones, and ends with its Pipeline or its reader", async () => {
  const { runner, options, append, begin, run } = await start("one\ntwo\n");
  await runner.apply(fileToFile({ script: NOISY }));
  await until(async () => (await run("logs", "copy")).stdout.includes("two"));
  expect((await run("logs", "copy", "-n", "1")).stdout).toMatch(/^[\d :-]+ main\/0 print {2}two\n$/);
  expect((await run("logs", "copy", "--instance", "output")).stderr).toContain("Nothing has been printed");
  expect((await run("logs", "copy", "--flow", "mian")).stderr).toContain('no Flow "mian". It has "main"');

  const following = begin("logs", "copy", "-f", "-n", "0", "--flow", "main", "--json");
  await until(() => following.output.stderr.includes("Following"));
  const piped = startCommand("sh", ["-c", '"$0" "$1" logs copy -f | head -1', process.execPath, TENON], options);
  await until(() => (append("three\n"), piped.child.exitCode !== null));
  expect(await piped.exited).toMatchObject({ status: 0, stderr: expect.not.stringContaining("EPIPE") });

  await run("delete", "copy");
  const { status, stdout, stderr } = await following.exited;
  expect(JSON.parse(stdout.split("\n")[0])).toMatchObject({ stream: "lua-print", text: "three" });
  expect([status, stderr]).toEqual([0, expect.stringContaining("The Pipeline was deleted.")]);
});

test("dead letters are listed by cause, exported whole, and cleared", async () => {
  const { runner, append, run } = await start("bad 1\ngood\nbad 2\n");
  append(Buffer.from([0x62, 0x61, 0x64, 0xff, 0x0a]));
  await runner.apply(fileToFile({ script: NOISY }));
  await runner.untilStatus("copy", ({ pluginInstances }) => pluginInstances[0].deadLetters === 3);

  const { stdout } = await run("dead-letters", "copy");
  expect(stdout).toMatch(/^"copy" has 3 dead letters\.\n\n3 records from "input" in Flow "main".*\n.*refused bad\n/);
  expect(stdout).toContain('line="bad 2"');
  const exported = (await run("dead-letters", "copy", "--json")).stdout.trim().split("\n");
  expect(exported.map((line) => JSON.parse(line).record.line)).toEqual(["bad 1", "bad 2", { base64: "YmFk/w==" }]);
  expect((await run("dead-letters", "copy", "--instance", "nope")).status).toBe(1);
  expect((await run("dead-letters", "copy", "--clear")).stdout).toBe('Removed 3 dead letters of "copy".\n');
  expect((await run("dead-letters", "copy")).stdout).toBe('"copy" has no dead letters.\n');
});

test("names and records never reach the terminal as anything but text", async () => {
  const { runner, options, append, begin, run } = await start();
  const id = "$(id) 'x' \u202egnp";
  const line = "bad \u001b]0;title\u0007\u009b2J\u202e\n";
  writeFileSync(join(runner.directory, "doc.jsonc"), JSON.stringify(fileToFile({ id, script: NOISY })));
  const results = [await run("apply", "doc.jsonc")];
  const tap = begin("tap", id, "--count", "1");
  await until(() => (append(line), tap.child.exitCode !== null));
  await runner.untilStatus(id, ({ pluginInstances }) => pluginInstances[0].deadLetters > 0);
  const commands = [["status"], ["status", id], ["status", "--json"], ["logs", id], ["logs", id, "--json"]];
  const others = [...commands, ["dead-letters", id], ["dead-letters", id, "--json"]].map((args) => run(...args));
  results.push(await tap.exited, ...(await Promise.all(others)));

  for (const { status, stdout, stderr } of results) {
    expect(status).toBe(0);
    expect(stdout + stderr).toContain("\\u202e");
    expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
  }
  // The command that status suggests can be pasted.
  const [, suggested] = /See: tenon (dead-letters .*)/.exec(results[2].stdout)!;
  const pasted = startCommand("bash", ["-c", `"$0" "$1" ${suggested}`, process.execPath, TENON], options);
  expect((await pasted.exited).stdout).toMatch(/has \d+ dead letter/);
});
