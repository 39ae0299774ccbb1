import { expect, test } from "vitest";
import { tenon } from "../../support/command.js";
import { makeCertificates } from "../../support/peers/certificates.js";
import { startRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

test("a command reaches a Runner by HTTPS with a client certificate, and names the one that is missing", async () => {
  const { caFile, certificateFile, privateKeyFile } = makeCertificates();
  const tls = { certificateChainFile: certificateFile, privateKeyFile, clientCaFile: caFile };
  const runner = await startRunner({ config: { http: { listenAddress: "127.0.0.1:0", tls } } });
  const [, url] = await until(() => /"url":"(https:[^"]*)"/.exec(runner.output.stderr));
  const status = (...args: string[]) => tenon(["status", "--url", url, ...args]);

  expect((await status()).stderr).toMatch(/is not trusted.*\n.*--ca-file/);
  expect((await status("--ca-file", caFile)).stderr).toContain("--cert-file and --key-file");
  expect((await status("--url", url.replace("https", "http"))).stderr).toContain("https://");
  expect((await status("--cert-file", privateKeyFile, "--key-file", caFile)).stderr).toMatch(
    /^tenon: .*--cert-file.*\n$/,
  );
  expect(await status("--ca-file", caFile, "--cert-file", certificateFile, "--key-file", privateKeyFile)).toMatchObject(
    {
      status: 0,
      stdout: expect.stringContaining("has no Pipelines yet"),
    },
  );
});
