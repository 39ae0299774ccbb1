import { cpSync, rmSync } from "node:fs";

/** The files that `tenon init` writes. */
export function buildTemplates(): void {
  rmSync("dist/cli/init/templates", { recursive: true, force: true });
  cpSync("src/cli/init/templates", "dist/cli/init/templates", { recursive: true });
}
