import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkAccess } from "../../../src/api/access.js";
import { listenerSettings } from "../../../src/api/listener-settings.js";
import { scratchDirectory } from "../../support/scratch.js";

// These only read settings. Nothing is bound.
function settingsFor(host: string, tokens: Record<string, string | Buffer> = {}) {
  const directory = scratchDirectory();
  for (const [name, content] of Object.entries(tokens)) writeFileSync(join(directory, name), content);
  const auth = Object.fromEntries(Object.keys(tokens).map((name) => [name, join(directory, name)]));
  return listenerSettings({ socketPath: "/s", listenAddress: { host, port: 0 }, auth }, 107);
}

test.each(["0.0.0.0", "::", "192.0.2.1"])("%s needs a token, and without TLS warns", async (host) => {
  await expect(settingsFor(host)).rejects.toThrow(/not loopback.*http\.auth\.tokenFile/);
  expect((await settingsFor(host, { tokenFile: "t" })).warnings).toMatchObject([{ code: "tcp_unencrypted" }]);
});

test.each(["127.0.0.1", "127.8.0.1", "::1"])("%s is loopback", async (host) => {
  expect((await settingsFor(host)).warnings).toMatchObject([{ code: "tcp_unauthenticated" }]);
  expect((await settingsFor(host, { tokenFile: "t" })).warnings).toEqual([]);
});

test.each(["", "\n", "two words", "two\nlines", Buffer.from("\uFEFFtoken", "utf16le")])(
  "a token file that holds %j is refused",
  async (tokenFile) => {
    await expect(settingsFor("127.0.0.1", { tokenFile })).rejects.toThrow(/tokenFile: .* one line of ASCII/);
  },
);

test("the two tokens must differ", async () => {
  await expect(settingsFor("127.0.0.1", { tokenFile: "t\n", readTokenFile: "t" })).rejects.toThrow(/same token/);
});

test("with only a read token, nobody administers over TCP", async () => {
  const { policy } = (await settingsFor("127.0.0.1", { readTokenFile: "r" })).tcp!;
  checkAccess(policy, "read", { authorization: "bearer r" });
  for (const authorization of [undefined, "Bearer ", "Bearer undefined", "Bearer r"]) {
    expect(() => checkAccess(policy, "admin", { authorization })).toThrow();
  }
});
