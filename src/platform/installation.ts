import { readFileSync } from "node:fs";
import { join } from "node:path";

// This code also runs inside bundles, at other depths of dist/.
const packageRoot = import.meta.dirname.replace(/^(.*)\/(dist|src)\/.*$/s, "$1");

/** The path of a file that ships with Tenon, such as `installedPath("dist", "plugins")`. */
export function installedPath(...segments: string[]): string {
  return join(packageRoot, ...segments);
}

export function tenonVersion(): string {
  return (JSON.parse(readFileSync(installedPath("package.json"), "utf8")) as { version: string }).version;
}
