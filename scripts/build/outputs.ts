import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** Every file below `directory`, with `directory` in front. */
export function filesBelow(directory: string): string[] {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path).isFile());
}

/** Lets a slow step be skipped while its output is newer than all its inputs. */
export function isOutdated(output: string, inputs: readonly string[]): boolean {
  const built = statSync(output, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return inputs.some((input) => statSync(input).mtimeMs >= built);
}
