import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bytecodePath, compile } from "../../../src/platform/bundle-loader.js";
import { REPOSITORY } from "../../support/command.js";
import { scratchDirectory } from "../../support/scratch.js";

test("V8 accepts the bytecode that the build kept", () => {
  const file = join(REPOSITORY, "dist/bundles/cli/main.js");
  expect(compile(file, readFileSync(bytecodePath(file))).cachedDataRejected).toBe(false);
});

test("a build runs from its source where the bytecode is cut off or missing", () => {
  const root = scratchDirectory();
  const command = "dist/bundles/cli/main.js";
  const sources = ["package.json", "dist/cli", "dist/bundles/loader.cjs", "dist/bundles/packages/commander.js"];
  for (const path of [...sources, command, bytecodePath(command)]) {
    cpSync(join(REPOSITORY, path), join(root, path), { recursive: true });
  }
  truncateSync(join(root, bytecodePath(command)), 4096);
  const help = execFileSync(process.execPath, [join(root, "dist/cli/main.js"), "--help"], { encoding: "utf8" });
  expect(help).toContain("Usage: tenon");
});
