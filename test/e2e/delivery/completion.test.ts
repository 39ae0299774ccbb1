import { expect, test } from "vitest";
import { instanceOf, STDOUT } from "../../support/documents.js";
import { scriptOf, startScripted } from "../../support/scripted.js";

/** Each line says what the script does with it. `count` shows whether the VM was rebuilt. */
const OBEDIENT = scriptOf(
  `count = count + 1
  if not line then if timerFails then error("timer broke") end send("timer") return end
  if line:find("^arm") then setTimeout(0) timerFails = line == "arm to fail" end
  if line:find("^filter") then emit() end
  if line:find("^send") then send(line) end
  if line:find("twice") then send("again") end
  if line:find("^count") then send("count " .. count) end
  if line:find("^huge") then send(select(2, pcall(send, ("x"):rep(2000)))) end
  if line:find("raise") then error("told to") end`,
  "count = 0",
);

async function start(flow = {}) {
  const lab = await startScripted();
  await lab.apply({ main: { script: OBEDIENT, ...flow } });
  return lab;
}

test("at-least-once: the first emit takes every pending input, and waits for every matching Sink", async () => {
  const { input, peers, apply, untilCounts } = await startScripted();
  const sinks = ["first", "second", "otherContract"];
  await apply({ main: { script: OBEDIENT, sinks } }, { otherContract: instanceOf(STDOUT) });
  peers.second.hold();
  await input.submit(["hold 1", "hold 2", "send 3"]);
  await expect.poll(() => [peers.first.delivered, peers.second.received]).toEqual([["send 3"], ["send 3"]]);
  await untilCounts({ input: 3, emitted: 1, ok: 0, pending: 3 });

  peers.second.release();
  await expect.poll(() => input.outcomes).toEqual(["hold 1 OK", "hold 2 OK", "send 3 OK"]);
});

test("emit() completes the pending group without waiting for a Sink", async () => {
  const { input, output } = await start();
  output.hold();
  await input.submit(["send 1", "hold 2", "filter 3"]);
  await expect.poll(() => input.outcomes).toEqual(["hold 2 OK", "filter 3 OK"]);
  output.release();
  await expect.poll(() => input.outcomes.at(-1)).toBe("send 1 OK");
  expect(output.delivered).toEqual(["send 1"]);
});

test("a return without an emit leaves inputs pending for a later boundary, such as a timer's", async () => {
  const { input, output, untilCounts } = await start();
  await input.submit(["hold 1"]);
  await untilCounts({ pending: 1, ok: 0 });
  await input.submit(["arm"]);
  await expect.poll(() => input.outcomes).toEqual(["hold 1 OK", "arm OK"]);
  expect(output.delivered).toEqual(["timer"]);
});

test("further emits in a call are sent in order, and the first group does not wait for them", async () => {
  const { input, output } = await start();
  output.hold();
  await input.submit(["send twice"]);
  await expect.poll(() => output.received).toEqual(["send twice", "again"]);
  output.release(1);
  await expect.poll(() => input.outcomes).toEqual(["send twice OK"]);
});

test("payload boundaries settle in the order of their emits", async () => {
  const { input, peers, apply, untilCounts } = await startScripted();
  await apply({ main: { script: scriptOf("send(line, line)"), sinks: ["slow", "quick"] } });
  peers.slow.hold();
  await input.submit(["slow", "quick"]);
  await expect.poll(() => [peers.slow.received, peers.quick.delivered]).toEqual([["slow"], ["quick"]]);
  await untilCounts({ ok: 0, pending: 2 });
  peers.slow.release();
  await expect.poll(() => input.outcomes).toEqual(["slow OK", "quick OK"]);
});

test("a failure before any emit gives ERROR, RETRY to earlier inputs, and a fresh VM", async () => {
  const { input, output } = await start();
  await input.submit(["hold", "raise", "count"]);
  await expect.poll(() => input.outcomes).toEqual(["hold RETRY", "raise ERROR", "count OK"]);
  const cause = { code: "process.lua_main_failed", message: expect.stringMatching(/:12: told to/) };
  expect(input.results.slice(0, 2)).toMatchObject([{ cause }, { cause }]);
  expect(output.delivered).toEqual(["count 1"]);
});

test("a failure after an emit undoes neither the boundary nor the outputs", async () => {
  const { input, output } = await start();
  await input.submit(["hold", "send twice and raise", "count"]);
  await expect.poll(() => input.outcomes).toEqual(["hold OK", "send twice and raise OK", "count OK"]);
  expect(output.delivered).toEqual(["send twice and raise", "again", "count 1"]);
});

test("a timer that fails gives RETRY to the pending inputs", async () => {
  const { input } = await start();
  await input.submit(["hold", "arm to fail"]);
  await expect.poll(() => input.outcomes).toEqual(["hold RETRY", "arm to fail RETRY"]);
  expect(input.results[0].cause.message).toContain("timer broke");
});

test("an undecodable payload gets ERROR, and rebuilds the VM only if inputs were pending", async () => {
  const { input, output } = await start();
  await input.submit(["filter", "undecodable 1", "count a", "hold", "undecodable 2", "count b"]);
  await expect
    .poll(() => input.outcomes.toSorted())
    .toEqual(["count a OK", "count b OK", "filter OK", "hold RETRY", "undecodable 1 ERROR", "undecodable 2 ERROR"]);
  expect(output.delivered).toEqual(["count 2", "count 1"]);
});

test("an oversized record gets ERROR and disturbs nothing; an oversized output raises a catchable error", async () => {
  const { input, output } = await start({ maxRecordBytes: 1024 });
  const [fits, tooLarge] = ["h".repeat(1021), "h".repeat(1022)];
  await input.submit([fits, tooLarge, "count", "huge"]);
  await expect.poll(() => input.outcomes).toEqual([`${tooLarge} ERROR`, `${fits} OK`, "count OK", "huge OK"]);
  expect(input.results[0].cause.code).toBe("ingress.record_too_large");
  expect(output.delivered).toEqual(["count 2", expect.stringContaining("egress.record_too_large")]);
});

test("at-most-once: the Source gets OK on reading, whatever Lua and the Sink then do", async () => {
  const { input, output } = await start({ delivery: "at-most-once" });
  output.hold();
  await input.submit(["send", "hold", "raise"]);
  await expect.poll(() => input.outcomes).toEqual(["send OK", "hold OK", "raise OK"]);
  expect(output.delivered).toEqual([]);
});

test("a window of 10 survives 11 undecodable and 11 filtered records", async () => {
  const { input, output, untilCounts } = await start({ maxPendingRecords: 10 });
  await input.submit([...Array(11).fill("undecodable"), ...Array(11).fill("filter"), "send"]);
  await untilCounts({ input: 23, error: 11, ok: 12, pending: 0 });
  expect(output.delivered).toEqual(["send"]);
});

test("channels have their own Lua state, and Flows share a Sink", async () => {
  const { runner, input, output, peers, apply } = await startScripted();
  await apply({ main: { script: OBEDIENT, parallelism: 2 }, other: { source: "second", script: OBEDIENT } });
  await input.submit(["count", "count"], 0);
  await input.submit(["count"], 1);
  await peers.second.submit(["count"]);
  await expect.poll(() => output.delivered.toSorted()).toEqual(["count 1", "count 1", "count 1", "count 2"]);
  expect((await runner.status("test")).flows[0].channels % 2).toBe(0);
  expect(output.starts).toHaveLength(1);
});

test("one instance can be both sides of a Flow", async () => {
  const { input, apply } = await startScripted();
  await apply({ main: { sinks: ["input"] } });
  await input.submit(["round trip"]);
  await expect.poll(() => input.outcomes).toEqual(["round trip OK"]);
  expect(input.delivered).toEqual(["round trip"]);
});

test("a plugin gets its config on standard input, its env, and its arguments unsplit", async () => {
  const { runner, input, scripted, documentOf } = await startScripted();
  const more = { env: { GREETING: "a b" }, extraArgs: { args: ["$(id) x"] } };
  const text = JSON.stringify(documentOf({ main: {} }, { input: scripted({ secret: "BIG" }, more) }));
  await runner.put(text.replace('"BIG"', "12345678901234567890.10"), "test");
  await expect.poll(() => input.starts).toHaveLength(1);
  const [{ argv, env, configJson }] = input.starts;
  expect(argv.slice(-3, -1)).toEqual(["$(id) x", "--sdk-config"]);
  expect(env.GREETING).toBe("a b");
  expect(configJson).toContain("12345678901234567890.10");
  expect(JSON.stringify([argv, env])).not.toContain("1234567890123");
});
