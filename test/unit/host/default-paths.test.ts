import { createServer } from "node:net";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import {
  defaultResourceLimitsMode,
  defaultStateDirectory,
  maxSocketPathBytes,
  usualSocketPaths,
} from "../../../src/host/default-paths.js";
import { scratchDirectory } from "../../support/scratch.js";

const linux = { platform: "linux", env: {}, home: "/home/ada" } as const;
const mac = { platform: "darwin", env: { XDG_STATE_HOME: "/ignored" }, home: "/Users/ada" } as const;

test("Linux keeps state by the XDG convention, which ignores a relative path", () => {
  expect(defaultStateDirectory(linux)).toBe("/home/ada/.local/state/tenon");
  expect(defaultStateDirectory({ ...linux, env: { XDG_STATE_HOME: "/data" } })).toBe("/data/tenon");
  expect(defaultStateDirectory({ ...linux, env: { XDG_STATE_HOME: "data" } })).toBe("/home/ada/.local/state/tenon");
});

test("Linux enforces, and looks for the user's Runner before the service", () => {
  expect(defaultResourceLimitsMode("linux")).toBe("enforce");
  expect(usualSocketPaths(linux)).toEqual(["/home/ada/.local/state/tenon/tenon.sock", "/run/tenon/tenon.sock"]);
});

test("macOS monitors, keeps state in the user's Library and has shorter socket paths", () => {
  expect(defaultResourceLimitsMode("darwin")).toBe("monitor");
  expect(usualSocketPaths(mac)).toEqual(["/Users/ada/Library/Application Support/Tenon/tenon.sock"]);
  expect(maxSocketPathBytes("darwin")).toBe(103);
});

test("a socket path of the greatest length is bound uncut", async () => {
  const directory = scratchDirectory();
  const name = "s".repeat(maxSocketPathBytes() - directory.length - 1);
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(`${directory}/${name}`, resolve));
  const bound = readdirSync(directory);
  server.close();
  expect(bound).toEqual([name]);
});
