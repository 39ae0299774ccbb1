import { once } from "node:events";
import { chmodSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { findEndpoint } from "../../../src/client/endpoint.js";
import { route, RunnerClient } from "../../../src/client/runner-client.js";
import { scratchDirectory } from "../../support/scratch.js";

beforeEach(() => void vi.stubEnv("TENON_SOCKET", ""));

async function listen(handler?: RequestListener) {
  const socketPath = join(scratchDirectory(), "test.sock");
  const server = createServer(handler).listen(socketPath);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return socketPath;
}

test("an option comes before TENON_SOCKET, which comes before the usual places", async () => {
  const usual = await listen();
  expect(await findEndpoint({}, [usual])).toEqual({ socketPath: usual });
  vi.stubEnv("TENON_SOCKET", "from-environment");
  expect(await findEndpoint({}, [usual])).toEqual({ socketPath: "from-environment" });
  expect(await findEndpoint({ socket: "given" }, [usual])).toEqual({ socketPath: "given" });
  expect(await findEndpoint({ url: "http://[::1]:1" }, [usual])).toHaveProperty("url.port", "1");
  await expect(findEndpoint({ url: "gateway:8080" }, [])).rejects.toThrow("--url must be an address such as");
});

test("a usual place where nothing answers is passed over, and all are named if none does", async () => {
  const [absent, stale] = ["absent", "stale"].map((name) => join(scratchDirectory(), name));
  writeFileSync(stale, "");
  const live = await listen();
  expect(await findEndpoint({}, [absent, stale, live])).toEqual({ socketPath: live });
  await expect(findEndpoint({}, [absent, stale])).rejects.toThrow(`no Runner is listening at ${absent} or ${stale}`);
});

test("a usual place that is closed to the user is no permission, not no daemon", async () => {
  const closed = await listen();
  chmodSync(closed, 0);
  const isRoot = process.getuid!() === 0;
  if (isRoot) process.seteuid!(65534);
  const outcome = await findEndpoint({}, [`${closed}.absent`.replace(/\/test/, "-absent/test"), closed]).catch(String);
  if (isRoot) process.seteuid!(0);
  expect(outcome).toContain(`no permission to use the Runner's socket ${closed}`);
});

test("another server, a silent one and a reply that is cut off are each named", async () => {
  const socketPath = await listen(({ url }, response) => {
    if (url === "/other") response.end("<html>");
    if (url === "/cut") response.writeHead(200, { "tenon-version": "1" }).write("{", () => response.destroy());
  });
  const client = new RunnerClient({ socketPath });
  await expect(client.json("GET", "/other")).rejects.toThrow("is not a Tenon Runner");
  await expect(client.json("GET", "/silent", { silenceLimitMs: 20 })).rejects.toThrow("silent for 0.02 s");
  await expect(client.json("GET", "/cut")).rejects.toThrow("it closed the connection");
});

test("an id stays one segment of the path, whatever it holds", async () => {
  const socketPath = await listen(({ url }, response) => response.setHeader("tenon-version", "1").end(url));
  const { body } = await new RunnerClient({ socketPath }).send("GET", route`/a/${".."}/${"b/c?é"}`);
  expect(body.toString()).toBe("/a/../b%2Fc%3F%C3%A9");
});
