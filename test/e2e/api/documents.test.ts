import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApi } from "../../support/api.js";
import { waiting } from "../../support/idle-documents.js";

const JSONC = { "content-type": "application/jsonc" };
const CREATE = { ...JSONC, "if-none-match": "*" };
const textOf = (id: string, topLevel = "") => JSON.stringify(waiting(id, topLevel));
const etagOf = (text: string) => `"${createHash("sha256").update(text).digest("hex")}"`;

test("a Document is kept byte for byte, and written only under its current ETag", async () => {
  const { call } = await startApi();
  const [first, second] = [`\uFEFF// café\r\n${textOf("d")}\r\n`, textOf("d", "-- 2")];
  const put = (body: string, etag: string) =>
    call("PUT", "/documents/d", {
      headers: { "content-type": "application/json; charset=utf-8", "if-match": etag },
      body,
    });

  expect(await call("PUT", "/documents/d", { headers: CREATE, body: first })).toMatchObject({
    status: 201,
    headers: { etag: etagOf(first) },
  });
  expect(await call("GET", "/documents/d")).toMatchObject({ text: first, headers: { etag: etagOf(first) } });
  expect((await put(first, etagOf(first))).status).toBe(204);
  expect(await put(second, etagOf(first))).toMatchObject({ status: 204, headers: { etag: etagOf(second) } });
  expect((await put(first, etagOf(first))).status).toBe(412);
  expect((await call("GET", "/documents")).json).toEqual({ documents: [{ id: "d", etag: etagOf(second) }] });

  const racers = await Promise.all([3, 4, 5, 6, 7].map((n) => put(textOf("d", `-- ${n}`), etagOf(second))));
  expect(racers.map(({ status }) => status).sort()).toEqual([204, 412, 412, 412, 412]);
  const headers = { "if-match": racers.find(({ status }) => status === 204)!.headers.etag };
  expect((await call("DELETE", "/documents/d", { headers })).status).toBe(204);
  expect((await call("DELETE", "/documents/d", { headers })).status).toBe(204);
  expect((await call("GET", "/pipelines")).json).toEqual({ pipelines: [] });
  expect((await call("GET", "/document-schema")).json.required).toContain("flows");
});

test("each mistake gets its code, in the order of the checks, and changes nothing", async () => {
  const { call } = await startApi();
  const good = textOf("d");
  await call("PUT", "/documents/d", { headers: CREATE, body: good });
  const [current, stale] = [etagOf(good), etagOf("other")];
  const huge = " ".repeat(4 * 2 ** 20 + 1);

  const mistakes: [string, object, string | undefined, string][] = [
    ["PUT /documents/%zz", { "content-type": "text/plain", "if-match": "*" }, "{", "unsupported_media_type"],
    ["PUT /documents/d", { "content-type": "not a type" }, good, "unsupported_media_type"],
    ["PUT /documents/d", {}, good, "unsupported_media_type"],
    ["PUT /documents/d", { ...CREATE, "content-encoding": "gzip" }, good, "unsupported_media_type"],
    ["PUT /documents/%zz", { ...JSONC, "if-match": "*" }, "{", "invalid_path"],
    ["PUT /documents/%ff", CREATE, good, "invalid_path"],
    ["PUT /documents/a%0Ab", CREATE, good, "invalid_path"],
    [`PUT /documents/${"%C3%A9".repeat(65)}`, CREATE, good, "invalid_path"],
    ["PUT /documents/", CREATE, good, "invalid_path"],
    ["PUT /documents/d", { ...JSONC, "if-match": "*" }, "{", "invalid_precondition"],
    ["PUT /documents/d", { ...JSONC, "if-match": current.slice(1, -1) }, good, "invalid_precondition"],
    ["PUT /documents/d", { ...JSONC, "if-match": `W/${current}` }, good, "invalid_precondition"],
    ["PUT /documents/d", { ...JSONC, "if-match": `${current}, ${stale}` }, good, "invalid_precondition"],
    ["PUT /documents/d", { ...JSONC, "if-none-match": current }, good, "invalid_precondition"],
    ["PUT /documents/d", { ...CREATE, "if-match": current }, good, "invalid_precondition"],
    ["PUT /documents/d", CREATE, huge, "tenon_document_too_large"],
    ["PUT /documents/d", { ...CREATE, "transfer-encoding": "chunked" }, huge, "tenon_document_too_large"],
    ["PUT /documents/d", JSONC, "{", "invalid_tenon_document"],
    ["PUT /documents/d", JSONC, "", "invalid_tenon_document"],
    ["PUT /documents/d", { ...JSONC, "if-match": current }, textOf("d", "end"), "invalid_tenon_document"],
    ["PUT /documents/d", JSONC, textOf("e"), "tenon_document_id_mismatch"],
    ["PUT /documents/d", JSONC, good, "precondition_required"],
    ["PUT /documents/e", JSONC, textOf("e"), "precondition_required"],
    ["PUT /documents/d", CREATE, good, "precondition_failed"],
    ["PUT /documents/e", { ...JSONC, "if-match": current }, textOf("e"), "precondition_failed"],
    ["DELETE /documents/d", {}, undefined, "precondition_required"],
    ["DELETE /documents/d", { "if-match": stale }, undefined, "precondition_failed"],
    ["DELETE /documents/d", { "if-none-match": "*" }, undefined, "invalid_precondition"],
    ["DELETE /documents/d?purge=yes", { "if-match": current }, undefined, "invalid_query"],
    ["DELETE /documents/d?prge=true", { "if-match": current }, undefined, "invalid_query"],
    ["GET /documents/e", {}, undefined, "tenon_document_not_found"],
    ["GET /pipelines/e", {}, undefined, "pipeline_not_found"],
    ["GET /pipelines/%", {}, undefined, "invalid_path"],
    ["GET /pipelines?detail=true&detail=true", {}, undefined, "invalid_query"],
    ["GET /nowhere", {}, undefined, "route_not_found"],
    ["QUERY /documents/d", {}, undefined, "route_not_found"],
    ["POST /nowhere", { "content-type": "not a type" }, good, "route_not_found"],
    ["POST /documents/d", JSONC, good, "route_not_found"],
  ];
  for (const [line, headers, body, code] of mistakes) {
    const [method, path] = line.split(" ");
    const { json } = await call(method, path, { headers, body });
    expect(json?.error.code, `${line} ${JSON.stringify(headers)}`).toBe(code);
  }
  expect((await call("GET", "/documents")).json).toEqual({ documents: [{ id: "d", etag: current }] });
});

test("any name is only text, in paths and in metrics", async () => {
  const runner = await startApi();
  const ids = [
    "$(id)",
    "..",
    "../x",
    "100%25",
    "<img src=x onerror=alert(1)>",
    "A",
    "__proto__",
    "a",
    'a"b\\c',
    "é".repeat(64),
  ];
  for (const id of ids.toReversed()) expect((await runner.put(waiting(id))).status).toBe(201);

  expect((await runner.call("GET", "/pipelines?detail=true")).json.pipelines.map(({ id }) => id)).toEqual(ids);
  for (const id of ids) {
    expect((await runner.call("GET", `/documents/${encodeURIComponent(id)}`)).text).toBe(textOf(id));
  }
  const files = readdirSync(join(runner.stateDirectory, "documents"));
  expect(files).toEqual(ids.map(() => expect.stringMatching(/^[a-z0-9][a-z0-9-]+\.jsonc$/)));
  const { text } = await runner.call("GET", "/metrics?format=prometheus&include=tenon.pipeline.state");
  expect([...text.matchAll(/tenon_pipeline_id=(".*")\} \d\n/g)].map(([, label]) => JSON.parse(label))).toEqual(ids);
});
