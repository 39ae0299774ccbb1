import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { END_OF_ARCHIVE, tarEntries } from "../../support/packages.js";
import { startRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

test.runIf(process.platform === "linux")("the Runner is small again after it installed a large package", async () => {
  const runner = await startRunner();
  const anonymousMiB = () =>
    Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${runner.child.pid}/status`, "utf8"))![1]) / 1024;
  const before = anonymousMiB();
  const entries = tarEntries({ bulk: randomBytes(64 * 2 ** 20) });
  const body = gzipSync(Buffer.concat([...entries, END_OF_ARCHIVE]), { level: 0 });
  const headers = { "content-type": "application/octet-stream" };
  expect((await runner.request("POST", "/plugins", { headers, body })).status).toBe(201);
  await until(
    () => anonymousMiB() < before + 18,
    () => `${anonymousMiB()} MiB, after ${before} at the start`,
  );
});
