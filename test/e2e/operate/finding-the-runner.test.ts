import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tenon } from "../../support/command.js";
import { fileToFile } from "../../support/documents.js";
import { startRunner } from "../../support/runner.js";
import { scratchDirectory } from "../../support/scratch.js";
import { startRunnerOnTcp, TOKENS } from "../../support/tcp-runner.js";

const COMMANDS = ["apply doc.jsonc", "get a", "delete a", "status", "top", "logs a", "tap a", "dead-letters a"];

/** Root may open any socket, so under root the command connects as nobody. */
const CONNECT_AS_OUTSIDER = `data:text/javascript,
  import { Socket } from "node:net";
  const { connect } = Socket.prototype;
  if (process.getuid() === 0) Socket.prototype.connect = function (...args) {
    process.seteuid(65534);
    try { return connect.apply(this, args); } finally { process.seteuid(0); }
  };`;

async function errorsOfEveryCommand(cwd: string, socket: string, nodeArgs: string[] = []) {
  writeFileSync(join(cwd, "doc.jsonc"), JSON.stringify(fileToFile()));
  const results = await Promise.all(
    COMMANDS.map((line) => tenon([...line.split(" "), "--socket", socket], { cwd, nodeArgs })),
  );
  return [...new Set(results.map(({ status, stdout, stderr }) => `${status} ${stdout}${stderr}`))];
}

test("with no daemon, every command says so and how to start one", async () => {
  expect(await errorsOfEveryCommand(scratchDirectory(), "absent.sock")).toEqual([
    expect.stringMatching(/^1 tenon: no Runner is listening at absent\.sock: .*\nStart it with `tenon serve`/),
  ]);
});

test("with no permission on the socket, every command says so and how to get it", async () => {
  const runner = await startRunner();
  chmodSync(runner.socketPath, 0);
  expect(await errorsOfEveryCommand(runner.directory, runner.socketPath, ["--import", CONNECT_AS_OUTSIDER])).toEqual([
    expect.stringMatching(/^1 tenon: no permission to use the Runner's socket .*\n.*usermod -aG tenon/),
  ]);
});

test("the socket that a killed Runner left is no daemon", async () => {
  const runner = await startRunner();
  await runner.stop("SIGKILL");
  const { stderr } = await tenon(["status"], { env: { TENON_SOCKET: runner.socketPath } });
  expect(stderr).toMatch(/no Runner is listening .*nothing answers/);
});

test("--url takes a token from a file, says when it is not enough, and needs no WebAssembly", async () => {
  const runner = await startRunnerOnTcp({ tokens: true });
  const cwd = runner.directory;
  writeFileSync(join(cwd, "saved-on-windows.token"), `\ufeff${TOKENS.read}\r\n`);
  const run = (line: string, nodeArgs: string[] = []) =>
    tenon([...line.split(" "), "--url", runner.url], { cwd, nodeArgs });

  expect(await run("status")).toMatchObject({ status: 1, stderr: expect.stringContaining("--token-file") });
  expect(await run("status --token-file saved-on-windows.token", ["--jitless"])).toMatchObject({
    status: 0,
    stdout: `The Runner at ${runner.url} has no Pipelines yet.\n`,
  });
  expect((await run("get a --token-file read.token")).stderr).toContain("--token-file");
  expect((await run("get a --token-file admin.token")).stderr).toContain('has no Pipeline "a"');
  expect((await run("status --token-file absent")).stderr).toBe(
    "tenon: cannot read --token-file absent: there is no such file.\n",
  );
  await runner.stop();
  expect((await run("status")).stderr).toContain(`no Runner is listening at ${runner.url}`);
});

test("every command has help with an example, and bad usage exits 2", async () => {
  const names = [...COMMANDS.map((line) => line.split(" ")[0]), "init", "test"];
  const helps = await Promise.all(names.map((name) => tenon([name, "--help"])));
  names.forEach((name, index) => expect(helps[index].stdout).toMatch(new RegExp(`\nExamples?:\n  tenon ${name}`)));

  const misuses = [
    "get",
    "logs a -n many",
    "dead-letters a --replay --clear",
    "status --socket a --url b",
    "init nope",
  ];
  const results = await Promise.all(misuses.map((line) => tenon(line.split(" "), { env: { TENON_SOCKET: "absent" } })));
  expect(results.map(({ status }) => status)).toEqual(misuses.map(() => 2));
});
