import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const packageRoot = fileURLToPath(new URL("../..", import.meta.url));

/** The path of a file that ships with Tenon, such as `installedPath("dist", "plugins")`. */
export function installedPath(...segments: string[]): string {
  return join(packageRoot, ...segments);
}

export function tenonVersion(): string {
  return (JSON.parse(readFileSync(installedPath("package.json"), "utf8")) as { version: string }).version;
}
