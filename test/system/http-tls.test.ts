import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { FILE, instanceOf } from "../support/documents.js";
import { makeCertificates } from "../support/peers/certificates.js";
import { freePort } from "../support/peers/free-port.js";
import { startHttpServer } from "../support/peers/http-server.js";
import { sharedRunner } from "../support/shared-runner.js";

const HTTP = "tenon.builtin.http@1.0.0";
const POST = `local out = registry:getBuilder("${HTTP}")
  function main(event) out:setBody(event.payload.line) emit(out:build()) end`;
const KEEP = `local out = registry:getBuilder("${FILE}")
  function main(event) out:setLine(event.payload.body) emit(out:build()) end`;
const newPipeline = sharedRunner();

function sender(url: string) {
  const pipeline = newPipeline();
  writeFileSync(pipeline.inputPath, "a\n");
  return { pipeline, use: (tls) => pipeline.apply(pipeline.fileInput, POST, instanceOf(HTTP, { sink: { url, tls } })) };
}

test("an untrusted certificate shows in health, and the record arrives once its authority is named", async () => {
  const { caFile, certificateFile, privateKeyFile } = makeCertificates();
  const server = await startHttpServer(undefined, {
    cert: readFileSync(certificateFile),
    key: readFileSync(privateKeyFile),
  });
  const { pipeline, use } = sender(server.url);
  await use(undefined);
  await pipeline.untilProblem("output", /certificate is not trusted.*tls\.caFile/);
  expect(server.requests).toEqual([]);
  await use({ caFile });
  await pipeline.untilFlow(({ ok }) => ok === 1);
  expect(server.bodies()).toEqual(["a"]);
});

test("a listener with an authority takes only clients that it signed", async () => {
  const [tls, port, listener] = [makeCertificates(), await freePort(), newPipeline()];
  await listener.apply(instanceOf(HTTP, { source: { port, tls } }), KEEP, listener.fileOutput);
  const { pipeline, use } = sender(`https://127.0.0.1:${port}`);
  await use({ caFile: tls.caFile });
  await pipeline.untilProblem("output", /wants a client certificate/);
  await use(tls);
  await pipeline.untilFlow(({ ok }) => ok === 1);
  expect(listener.outputLines()).toEqual(["a"]);
});
