import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { logEntries, startApi, subscribe } from "../../support/api.js";
import { fileToFile, lineScript } from "../../support/documents.js";
import { extraPackage, idle, waiting } from "../../support/idle-documents.js";
import { startRunner } from "../../support/runner.js";
import { linesOf } from "../../support/scratch.js";
import { until } from "../../support/until.js";

test("diagnostics come by target, outlive a restart, can be replayed, and close with their Document", async () => {
  const runner = await startApi();
  const flowId = "a/channel:7";
  const document = idle("p", 'print("top", 1) setTimeout(1)');
  document.flows.main.process.script += ' function main() print("caf\\xff") end';
  const first = await runner.apply({ ...document, flows: { [flowId]: document.flows.main } });
  const stream = (query: string) => subscribe(runner, `/pipelines/p/diagnostics?${query}`);
  const channel = await stream(`tail=10&target=${encodeURIComponent(`flow:${flowId}/channel:0`)}`);
  const plugin = await stream("tail=10&target=plugin:output");
  await until(() => channel.named("diagnostic").length === 2);
  process.kill(first.pid, "SIGKILL");
  await until(() => channel.named("diagnostic").length === 4);

  const seen = channel.named("diagnostic");
  expect(channel.events[0].event).toBe("attached");
  expect(seen).toMatchObject([
    { pipelineId: "p", sequence: "1", stream: "lua-print", flowId, channelIndex: 0, text: "top\t1", truncated: false },
    { sequence: "2", invalidUtf8: true },
    { sequence: "3", text: "top\t1" },
    { sequence: "4" },
  ]);
  expect(seen[2].pipelineInstanceId).not.toBe(seen[0].pipelineInstanceId);
  const tail = await stream("tail=1&follow=false");
  await tail.ended;
  expect(tail.events.slice(1).map(({ data }) => data)).toEqual([seen[3], { reason: "end_of_tail" }]);
  expect(logEntries(runner)).toContainEqual(expect.objectContaining({ pipelineId: "p", msg: "top\t1" }));

  for (const query of [
    "target=",
    "target=plugin:nobody",
    "target=flow:x",
    `target=flow:${flowId}/channel:1`,
    "tail=-1",
  ]) {
    expect((await runner.call("GET", `/pipelines/p/diagnostics?${query}`)).json.error.code).toBe(
      "invalid_diagnostics_target",
    );
  }
  await runner.call("DELETE", "/documents/p", { headers: { "if-match": first.documentEtag } });
  await plugin.ended;
  expect(plugin.events.slice(1)).toEqual([{ event: "closed", data: { reason: "document_deleted" } }]);
});

test("a tap shows records in and out, also after the Pipeline restarts", async () => {
  const runner = await startApi();
  const input = join(runner.directory, "in.txt");
  writeFileSync(input, "");
  const first = await runner.apply(fileToFile({ script: lineScript("line:upper()") }));
  const tap = await subscribe(runner, "/pipelines/copy/tap?flow=main");
  const sampled = (line: string) =>
    until(() => {
      appendFileSync(input, `${line}\n`);
      const lines = tap.named("sample").map(({ direction, payload }) => `${direction} ${payload.line}`);
      return lines.includes(`input ${line}`) && lines.includes(`output ${line.toUpperCase()}`);
    });
  await sampled("before");
  process.kill(first.pid, "SIGKILL");
  await sampled("after");
  expect(tap.named("sample")[0]).toMatchObject({ pipelineId: "copy", flowId: "main", sequence: "1" });
  expect((await runner.call("GET", "/pipelines/copy/tap?flow=other")).json.error.code).toBe("flow_not_found");
});

test("a subscriber that does not read loses diagnostics, visibly, and holds up neither records nor a stop", async () => {
  const runner = await startRunner();
  const [input, output] = ["in.txt", "out.txt"].map((name) => join(runner.directory, name));
  writeFileSync(input, "");
  await runner.apply(fileToFile({ script: lineScript('print(("x"):rep(16000)) or line'), sink: { sync: false } }));
  const subscriber = (paused: boolean) => subscribe(runner, "/pipelines/copy/diagnostics", { paused });
  const [reading, late] = await Promise.all([subscriber(false), subscriber(true), subscriber(true)]);

  let written = 0;
  await until(() => {
    appendFileSync(input, "line\n".repeat(10));
    written += 10;
    return reading.named("diagnostic").length >= 100;
  });
  await until(() => linesOf(output).length === written);
  const missedUpTo = Number(reading.named("diagnostic")[99].sequence);
  late.response.resume();
  await until(() => {
    appendFileSync(input, "line\n");
    return late.named("diagnostic").some(({ sequence }) => Number(sequence) > missedUpTo);
  });
  // Of 1.6 MB, it got what the Runner holds for one subscriber and what the kernel does.
  expect(late.named("diagnostic").filter(({ sequence }) => Number(sequence) <= missedUpTo).length).toBeLessThan(60);
  expect((await runner.stop()).status).toBe(0);
});

test("an endless line is truncated, and a flood of standard error is rate-limited", async () => {
  const runner = await startRunner();
  const prelude = `import { once } from "node:events";
    const write = async (stream, text) => stream.write(text) || once(stream, "drain");
    for (let i = 0; i < 64; i++) await write(process.stdout, "x".repeat(2 ** 20));
    await write(process.stdout, "\\n");
    for (let i = 0; i < 200; i++) await write(process.stderr, "flood\\n".repeat(1000));`;
  await runner.put(waiting("p"));
  const output = await subscribe(runner, "/pipelines/p/diagnostics?target=plugin:input");
  await runner.request("POST", "/plugins", extraPackage(prelude));
  await runner.untilRunning("p");
  await runner.stop();
  await output.ended;

  const from = (name: string) => output.named("diagnostic").filter(({ stream }) => stream === name);
  expect(from("stdout")).toMatchObject([{ text: "x".repeat(16_384), truncated: true }]);
  expect(from("stderr").length).toBeGreaterThan(0);
  expect(from("stderr").length).toBeLessThan(20_000);
  expect(logEntries(runner).length).toBeLessThan(600);
});
