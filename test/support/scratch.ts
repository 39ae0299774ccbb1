import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { onTestFinished } from "vitest";

/** An empty folder that is removed after the test. It is under /tmp so that socket paths stay short. */
export function scratchDirectory(onFinished = onTestFinished) {
  const directory = realpathSync(mkdtempSync("/tmp/tenon-"));
  onFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** The complete lines of a file, which need not exist yet. */
export function linesOf(path: string) {
  try {
    return readFileSync(path, "utf8").split("\n").slice(0, -1);
  } catch (error) {
    if (error.code === "ENOENT") return [];
    throw error;
  }
}
