import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../../platform/errors.js";

/** Each path that is not a folder, and the `*.test.jsonc` files below each one that is. */
export function findTestFiles(paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    if (!isFolder(path)) return path;
    const found = testFilesBelow(path);
    if (found.length > 0) return found;
    const where = path === "." ? "this folder" : path;
    throw new UserError(`there is no *.test.jsonc file in ${where}. \`tenon init\` writes one to start from.`);
  });
}

/** Reading what is not a folder gives the better message. */
function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function testFilesBelow(folder: string): string[] {
  let entries;
  try {
    entries = readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    throw new UserError(`cannot search ${folder} for tests: ${messageOf(error)}`);
  }
  return entries
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? testFilesBelow(path) : entry.name.endsWith(".test.jsonc") ? path : [];
    });
}
