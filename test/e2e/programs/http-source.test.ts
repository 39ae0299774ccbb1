import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { FILE, instanceOf } from "../../support/documents.js";
import { freePort } from "../../support/peers/free-port.js";
import { startHttpServer } from "../../support/peers/http-server.js";
import { numbered, sharedRunner } from "../../support/shared-runner.js";

const HTTP = "tenon.builtin.http@1.0.0";
const newPipeline = sharedRunner();

const script = (line: string) => `local out = registry:getBuilder("${FILE}")
  function main(event)
    local request = event.payload
    if request.body == "hold" then return end
    assert(request.body ~= "bad", "a bad body")
    out:setLine(${line}) emit(out:build())
  end`;

async function listen(config = {}, { line = "request.body", flow = {} } = {}) {
  const [pipeline, port] = [newPipeline(), await freePort()];
  await pipeline.apply(instanceOf(HTTP, { source: { port, ...config } }), script(line), pipeline.fileOutput, flow);
  const send = (body, { path = "/", ...options } = {}) =>
    fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", body, ...options });
  return { pipeline, port, send };
}

test("answers 204 once the record is delivered, and gives the script the whole request but its token", async () => {
  const { pipeline, send } = await listen({ token: "s3cret" }, { line: "json.encode(request)" });
  const headers = { authorization: "Bearer s3cret", "X-Device": "7" };
  expect((await send("héllo", { path: "/in/a%20b?site=plant%203", headers })).status).toBe(204);
  const [record] = pipeline.outputLines().map((line) => JSON.parse(line));
  expect(record).toMatchObject({ body: "héllo", method: "POST", path: "/in/a%20b", query: { site: "plant 3" } });
  expect(record).toMatchObject({ remoteAddress: "127.0.0.1", headers: { "x-device": "7" } });
  expect(record.headers).not.toHaveProperty("authorization");

  expect((await send("a")).status).toBe(401);
  expect((await send("a", { headers: { authorization: "Bearer wrong" } })).status).toBe(401);
  expect((await pipeline.untilWarning("http_request_refused")).message).toMatch(/token is missing or wrong/);
  expect(pipeline.outputLines()).toHaveLength(1);
});

test("answers 422 with the cause to a record that fails, and 503 to one that it takes with it", async () => {
  const { pipeline, send } = await listen();
  const held = send("hold");
  await pipeline.untilFlow(({ pending }) => pending === 1);
  const failed = await send("bad");
  expect([failed.status, (await failed.json()).error.message]).toEqual([422, expect.stringContaining("a bad body")]);
  expect([(await held).status, (await held).headers.get("retry-after")]).toEqual([503, "1"]);
  expect(await pipeline.deadLetters()).toEqual([]);
});

test("refuses large bodies, other methods and web pages, and keeps its window after them", async () => {
  const { pipeline, port, send } = await listen({ maxBodyBytes: 10 }, { flow: { maxPendingRecords: 1 } });
  expect((await send("x".repeat(11))).status).toBe(413);
  expect((await send(ReadableStream.from([Buffer.alloc(8), Buffer.alloc(8)]), { duplex: "half" })).status).toBe(413);
  expect((await send(undefined, { method: "GET" })).status).toBe(405);
  expect((await send("a", { headers: { origin: "https://example.org" } })).status).toBe(403);
  const cutOff = request({
    host: "127.0.0.1",
    port,
    method: "POST",
    headers: { "content-length": 5, expect: "100-continue" },
  });
  await once(
    cutOff.on("error", () => {}),
    "continue",
  );
  cutOff.destroy();

  const replies = await Promise.all(numbered(30).map((body) => send(body)));
  expect(replies.filter(({ status }) => status !== 204)).toEqual([]);
  expect(pipeline.outputLines().sort()).toEqual(numbered(30).sort());
});

test("answers 503 when there is no result, or no room, in time", async () => {
  const { pipeline, send } = await listen({ timeoutMs: 300 }, { flow: { maxPendingRecords: 1 } });
  for (const body of ["hold", "next"]) {
    const reply = await send(body);
    expect([reply.status, (await reply.json()).error.code]).toEqual([503, "timed_out"]);
  }
  expect(pipeline.outputLines()).toEqual([]);
});

test("answers an open request with 503 when it stops", async () => {
  const { pipeline, send } = await listen();
  const held = send("hold");
  await pipeline.untilFlow(({ pending }) => pending === 1);
  await pipeline.remove();
  expect((await held).status).toBe(503);
});

test("names a port that is taken", async () => {
  const [pipeline, { port }] = [newPipeline(), await startHttpServer()];
  await pipeline.put(instanceOf(HTTP, { source: { port } }), script('""'), pipeline.fileOutput);
  const { lastError } = await pipeline.untilInstance("input", ({ lastError }) => lastError);
  expect(lastError.message).toMatch(/another program listens on that port/);
});
