import { once } from "node:events";
import { createServer } from "node:http";
import { connect, type AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { wire } from "../../../src/api/connections.js";

/** Sends `text` to a TCP server that takes 50 ms of silence for a stall. The client reads only when asked to. */
async function exchange(text: string, handle: Parameters<typeof wire>[1]) {
  const server = wire(createServer(), handle, { requiresClientCertificate: false }, "1.0.0");
  server.timeout = 50;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const requested = once(server, "request");
  const client = connect((server.address() as AddressInfo).port, "127.0.0.1").pause();
  onTestFinished(() => {
    client.destroy();
    server.close();
  });
  client.write(text);
  const [, response] = await requested;
  return { response, answer: async () => Buffer.concat(await client.toArray()).toString() };
}

const GET = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

test("a TCP client that stops reading a reply is cut off", async () => {
  const { response } = await exchange(GET, (_, reply) => void reply.write(Buffer.alloc(64 * 2 ** 20)));
  await once(response, "close");
  expect(response.writableEnded).toBe(false);
});

test("a client whose reply is slow to come is not cut off", async () => {
  const { answer } = await exchange(GET, (_, reply) => void reply.on("timeout", () => reply.end("late")));
  expect(await answer()).toMatch(/^HTTP\/1.1 200 .*late$/s);
});

test("a client that falls silent within a body is told so", async () => {
  const { answer } = await exchange("PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{", () => undefined);
  expect(await answer()).toMatch(/^HTTP\/1.1 408 .*"request_timeout"/s);
});
