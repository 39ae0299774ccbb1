import { dirname } from "node:path";
import { errorCodeOf, messageOf } from "../../sdk/index.js";

const DROP_IN = "under systemd, run `systemctl edit tenon` and add";

/** Says why `path` cannot be read, and the mend. */
export function readFailure(path: string, error: unknown): Error {
  const code = errorCodeOf(error);
  let reason = messageOf(error);
  if (code === "ENOENT") reason = "it does not exist; correct source.path, or set source.follow to true to wait for it";
  if (code === "EACCES" || code === "EPERM") {
    reason =
      `permission denied. Let the Runner's user read it; ${DROP_IN} the file's group, ` +
      "such as SupplementaryGroups=adm for logs";
  }
  return new Error(`cannot read ${path}: ${reason}`, { cause: error });
}

/** Says why `path` cannot be written, and the mend. */
export function writeFailure(path: string, error: unknown): Error {
  const code = errorCodeOf(error);
  let reason = messageOf(error);
  if (code === "ENOENT") reason = "its folder does not exist; create the folder or correct sink.path";
  if (code === "EISDIR") reason = "it is a folder; set sink.path to a file";
  if (code === "ENOSPC") reason = "the disk is full; writing resumes when there is room";
  if (code === "EACCES" || code === "EPERM" || code === "EROFS") {
    reason =
      `${code === "EROFS" ? "read-only file system" : "permission denied"}. ` +
      `Let the Runner's user read and write it; ${DROP_IN} ReadWritePaths=${dirname(path)}`;
  }
  return new Error(`cannot write ${path}: ${reason}`, { cause: error });
}
