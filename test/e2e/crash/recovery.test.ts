import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FILE, fileToFile, instanceOf } from "../../support/documents.js";
import { isAlive } from "../../support/pids.js";
import { startRunner } from "../../support/runner.js";
import { linesOf } from "../../support/scratch.js";
import { installFixture, scriptOf, startScripted } from "../../support/scripted.js";
import { until } from "../../support/until.js";

const COUNTING = scriptOf('count = count + 1 if line ~= "hold" then send(line .. count) end', "count = 0");

/** Makes the plugin start a child in its process group and one outside it. Gives all three pids. */
async function withChildren(peer) {
  await until(() => peer.starts.length > 0);
  for (const detached of [false, true]) peer.tell({ type: "fork", detached });
  await until(() => peer.children.length === 2);
  return [peer.pid, ...peer.children];
}

test("a killed Sink restarts, gets its unreleased outputs again, and the Lua state is kept", async () => {
  const { runner, input, output, apply, scripted } = await startScripted();
  await apply({ main: { script: COUNTING } }, { output: scripted({ maxBatchesInFlight: 2 }) });
  output.hold();
  await input.submit(["a", "b"]);
  await until(() => output.received.length === 2);
  output.release(1);
  await until(() => input.results.length === 1);
  const pids = await withChildren(output);
  await output.kill();
  expect(pids.filter(isAlive)).toEqual([]);

  output.release();
  await input.submit(["c"]);
  await expect.poll(() => input.outcomes).toEqual(["a OK", "b OK", "c OK"]);
  expect(output.received).toEqual(["a1", "b2", "b2", "c3"]);
  const lastFailure = { code: "plugin.exited_after_ready", message: "the plugin was killed by SIGKILL" };
  expect((await runner.untilRunning("test")).pluginInstances[1]).toMatchObject({
    restarts: 1,
    lastError: null,
    lastFailure,
  });
});

test("a killed Source restarts with fresh Lua state, and accepted outputs are still delivered", async () => {
  const { input, output, apply, untilCounts } = await startScripted();
  await apply({ main: { script: COUNTING } });
  output.hold();
  await input.submit(["a", "hold"]);
  await untilCounts({ pending: 2 });
  await input.kill();
  await untilCounts({ pending: 0 });
  await input.submit(["b"]);
  output.release();
  await expect.poll(() => input.outcomes).toEqual(["b OK"]);
  expect(output.delivered).toEqual(["a1", "b1"]);
});

test.each(["Pipeline", "Runner"])(
  "a killed %s leaves no process behind, not even a frozen one or a child",
  async (victim) => {
    const { runner, input, output, apply } = await startScripted();
    const { pid } = await apply({ main: { script: COUNTING } });
    await input.submit(["a"]);
    await until(() => input.results.length === 1);
    const pids = [pid, ...(await withChildren(input)), ...(await withChildren(output))];
    process.kill(output.pid, "SIGSTOP");
    process.kill(victim === "Pipeline" ? pid : runner.child.pid, "SIGKILL");
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);

    if (victim === "Runner") await startRunner({ directory: runner.directory });
    await until(() => input.starts.length === 2);
    await input.submit(["b"]);
    await expect.poll(() => output.delivered).toEqual(["a1", "b1"]);
  },
);

test("the records of a window are read again when the Pipeline is killed in the middle of it", async () => {
  const runner = await startRunner();
  const body = 'held[#held + 1] = line if #held == 3 then send(table.concat(held, "+")) held = {} end';
  appendFileSync(join(runner.directory, "in.txt"), "1\n2\n");
  const { pid } = await runner.apply(fileToFile({ script: scriptOf(body, "held = {}", FILE) }));
  await runner.untilStatus("copy", ({ flows }) => flows[0].pending === 2);
  process.kill(pid, "SIGKILL");
  await runner.untilStatus("copy", ({ restarts }) => restarts === 1);
  appendFileSync(join(runner.directory, "in.txt"), "3\n");
  await expect.poll(() => linesOf(join(runner.directory, "out.txt"))).toEqual(["1+2+3"]);
});

test("SIGTERM during a slow write lets it finish and be acknowledged, so nothing repeats after the restart", async () => {
  const { runner, peers, output, apply } = await startScripted();
  const file = join(runner.directory, "in.txt");
  appendFileSync(file, "slow\n");
  output.hold();
  await apply(
    { main: {}, witness: { source: "witness" } },
    { input: instanceOf(FILE, { source: { path: "in.txt" } }) },
  );
  await until(() => output.received.length === 1 && peers.witness.isReading);
  const stopped = runner.stop();
  await until(() => !peers.witness.isReading);
  output.release();
  expect((await stopped).status).toBe(0);

  appendFileSync(file, "next\n");
  await startRunner({ directory: runner.directory });
  await expect.poll(() => output.received).toEqual(["slow", "next"]);
});

test.each([
  ["garbage", "input", "plugin.control_stream_failed", "not JSON"],
  ["oversized", "input", "plugin.control_stream_failed", "a frame of 2147483648 bytes, where the limit is 262144"],
  ["false release", "output", "plugin.control_stream_failed", "a release of 9 outputs, of 0 sent"],
  ["hang up", "input", "plugin.control_stream_failed", "closed a socket but did not exit"],
  ["exit", "input", "plugin.exited_before_ready", "exited with status 7; its last output: the password is wrong"],
  ["silence", "input", "plugin.startup_timed_out", "pipeline.startupTimeoutMs"],
])(
  "a plugin's fault (%s) gets a named error, the death of it and its child, and a restart",
  async (fault, id, code, message) => {
    const config = fault === "silence" ? { pipeline: { startupTimeoutMs: 6000 } } : {};
    const { runner, documentOf } = await startScripted({ config });
    const unruly = "test.tenon.unruly@1.0.0";
    await installFixture(runner, unruly, "unruly.mjs");
    const log = join(runner.directory, "pids");
    await runner.put(
      documentOf({ main: { script: "function main() end" } }, { [id]: instanceOf(unruly, { fault, log }) }),
    );
    await until(() => linesOf(log).length >= 2);
    expect(linesOf(log)[0].split(" ").map(Number).filter(isAlive)).toEqual([]);
    const status = await runner.untilStatus("test", (now) => now.pluginInstances.some(({ restarts }) => restarts > 0));
    const { lastFailure } = status.pluginInstances.find((instance) => instance.id === id);
    expect([status.state, lastFailure]).toMatchObject(["running", { code, message: expect.stringContaining(message) }]);
  },
);
