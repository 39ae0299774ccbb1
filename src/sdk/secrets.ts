import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../platform/errors.js";

/** A secret from a config field or from its `...File` twin, without the file's byte order mark or last line end. */
export function readSecret(
  context: { readonly workingDirectory: string },
  value: string | undefined,
  file: string | undefined,
): string | undefined {
  if (file === undefined) return value;
  try {
    return readFileSync(resolve(context.workingDirectory, file), "utf8").replace(/^\uFEFF|\r?\n$/g, "");
  } catch (cause) {
    throw new Error(`cannot read a secret file (${messageOf(cause)}); check its path and who may read it`, { cause });
  }
}
