import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { send, startApi, tcpAddressOf } from "../support/api.js";
import { makeCertificates } from "../support/peers/certificates.js";
import { startRunner } from "../support/runner.js";
import { scratchDirectory } from "../support/scratch.js";

type Certificates = ReturnType<typeof makeCertificates>;

const serving = ({ certificateFile, privateKeyFile }: Certificates) => ({
  certificateChainFile: certificateFile,
  privateKeyFile,
});
const presenting = ({ certificateFile, privateKeyFile }: Certificates) => ({
  cert: readFileSync(certificateFile),
  key: readFileSync(privateKeyFile),
});
const listenAddress = "127.0.0.1:0";

test("with TLS the port speaks only HTTPS, and drops a client that never shakes hands", async () => {
  const ours = makeCertificates();
  const runner = await startApi({
    config: { http: { listenAddress, tls: { ...serving(ours), handshakeTimeoutMs: 1000 } } },
  });
  const tcp = await tcpAddressOf(runner);
  expect((await runner.call("GET", "/health", {}, { ...tcp, ca: readFileSync(ours.caFile) })).status).toBe(200);
  await expect(send(tcp, "GET", "/health")).rejects.toThrow();
  await once(connect(tcp).resume(), "close");
  expect((await runner.stop()).status).toBe(0);
});

test("only a certificate from the client authority gets in, under any host name but from no foreign page", async () => {
  const [ours, theirs] = [makeCertificates(), makeCertificates()];
  const runner = await startApi({
    config: { http: { listenAddress, tls: { ...serving(ours), clientCaFile: ours.caFile } } },
  });
  const tcp = { ...(await tcpAddressOf(runner)), ca: readFileSync(ours.caFile), servername: "" };
  await expect(send(tcp, "GET", "/health")).rejects.toThrow();
  await expect(send({ ...tcp, ...presenting(theirs) }, "GET", "/health")).rejects.toThrow();

  const trusted = { ...tcp, ...presenting(ours) };
  const statusWith = async (headers: object) => (await runner.call("GET", "/documents", { headers }, trusted)).status;
  expect(await statusWith({ host: "gateway.example" })).toBe(200);
  expect(await statusWith({ origin: "https://page.example" })).toBe(403);
  expect((await runner.call("GET", "/health", {}, trusted)).json.warnings).toEqual([]);
});

test("with both, a certificate does not stand in for the token", async () => {
  const [ours, directory] = [makeCertificates(), scratchDirectory()];
  writeFileSync(join(directory, "token"), "sesame");
  const http = { listenAddress, tls: { ...serving(ours), clientCaFile: ours.caFile }, auth: { tokenFile: "token" } };
  const runner = await startRunner({ directory, config: { http } });
  const trusted = { ...(await tcpAddressOf(runner)), ca: readFileSync(ours.caFile), ...presenting(ours) };
  expect((await send(trusted, "GET", "/documents")).status).toBe(401);
  expect((await send(trusted, "GET", "/documents", { headers: { authorization: "Bearer sesame" } })).status).toBe(200);
});

test("a key that is not the certificate's own stops start-up", async () => {
  const tls = { ...serving(makeCertificates()), privateKeyFile: makeCertificates().privateKeyFile };
  await expect(startRunner({ config: { http: { listenAddress, tls } } })).rejects.toThrow(
    /tenon: http\.tls: cannot use/,
  );
});
