import { createReadStream } from "node:fs";
import { errorCodeOf, messageOf, UserError } from "../platform/errors.js";
import { MAX_DOCUMENT_BYTES } from "./document.js";

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file; check the path",
  ENOTDIR: "a part of that path is not a folder; check the path",
  EISDIR: "it is a folder; name a file in it",
  EACCES: "permission denied; let this user read it",
};

export function fileErrorCause(error: unknown): string {
  return CAUSES[errorCodeOf(error) ?? ""] ?? messageOf(error);
}

/** Reads a file or pipe that the user named, up to one byte more than a Document may have. `what` is "the script". */
export async function readUserFile(path: string, what: string): Promise<Buffer> {
  try {
    return Buffer.concat((await createReadStream(path, { end: MAX_DOCUMENT_BYTES }).toArray()) as Buffer[]);
  } catch (error) {
    throw new UserError(`cannot read ${what} ${path}: ${fileErrorCause(error)}`, { cause: error });
  }
}
