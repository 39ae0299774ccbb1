// Reads a .tar.gz as a stream, holding one chunk at a time, and passes on only what a package may contain.
// tar only parses here. Inflating is ours, so that it runs off the main thread and every byte of it is counted.
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { Parser } from "tar/parse";
import type { ReadEntry } from "tar/read-entry";
import { errorCodeOf } from "../platform/errors.js";
import { PackageError } from "./package-error.js";
import { invalid, PackageListing, tooLarge } from "./package-listing.js";
import { noteSpent } from "./spent-buffers.js";

/** Headers and padding, with room for the most entries that a package may have. */
const MAX_OVERHEAD_BYTES = 320 * 2 ** 20;
const CHUNK_BYTES = 256 * 1024;
const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

export interface ArchiveEntry {
  /** Relative, and without `.` or `..`. */
  readonly path: string;
  readonly kind: "file" | "folder";
  readonly executable: boolean;
}

/** Gives each entry, followed by its content. It ends without throwing only if the whole archive is acceptable. */
export async function* readArchive(archive: AsyncIterable<Buffer>): AsyncGenerator<ArchiveEntry | Buffer> {
  const listing = new PackageListing();
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  const parts: (ReadEntry | Buffer | PackageError)[] = [];
  let ended = false;
  let inflatedBytes = 0;
  parser.on("entry", (entry: ReadEntry) => {
    parts.push(entry);
    entry.on("data", (content) => parts.push(content));
  });
  parser.on("ignoredEntry", (entry: ReadEntry) => parts.push(notFileOrFolder(entry)));
  parser.on("error", () => parts.push(unreadable("does not hold a valid tar archive")));
  parser.on("eof", () => (ended = true));

  for await (const chunk of inflate(archive)) {
    // The parser would inflate a second layer of gzip by itself. No tar archive worth having starts with this byte.
    if (inflatedBytes === 0 && chunk[0] === 0x1f) throw unreadable("is compressed twice");
    inflatedBytes += chunk.length;
    if (!ended) parser.write(chunk);
    for (const part of parts.splice(0)) {
      if (part instanceof PackageError) throw part;
      yield Buffer.isBuffer(part) ? part : admit(part, listing);
    }
    noteSpent(chunk);
    if (inflatedBytes > listing.contentBytes + MAX_OVERHEAD_BYTES) throw tooLarge("unpacks to far more than its files");
  }
  if (!ended) throw unreadable("does not hold a whole tar archive");
  listing.checkComplete();
}

async function* inflate(archive: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  // An error of either stream comes out of the iteration, so the callback has nothing to do.
  const inflated = pipeline(archive, createGunzip({ chunkSize: CHUNK_BYTES }), () => undefined);
  try {
    yield* inflated;
  } catch (error) {
    const code = errorCodeOf(error);
    if (code === "Z_BUF_ERROR") throw unreadable("is cut off");
    throw code?.startsWith("Z_") ? unreadable("is not in gzip format, or is damaged") : error;
  }
}

function admit(entry: ReadEntry, listing: PackageListing): ArchiveEntry {
  if (entry.type !== "Directory" && !FILE_TYPES.includes(entry.type)) throw notFileOrFolder(entry);
  const kind = entry.type === "Directory" ? "folder" : "file";
  const size = entry.startBlockSize === 0 ? 0 : entry.size;
  if (!Number.isInteger(size) || size < 0 || (kind === "folder" && size > 0))
    throw invalid(entry.path, "has a bad size");
  return { path: listing.admit(String(entry.path), kind, size), kind, executable: ((entry.mode ?? 0) & 0o111) !== 0 };
}

function notFileOrFolder({ path, type }: ReadEntry): PackageError {
  if (!type.endsWith("Link")) return invalid(String(path), `is neither a file nor a folder (${type}); leave it out`);
  return invalid(String(path), "is a link; pack a copy of the file in its place, as `tenon plugin pack` does");
}

function unreadable(cause: string): PackageError {
  return new PackageError(
    "plugin_package_invalid",
    `the package ${cause}; send a whole .tar.gz from \`tenon plugin pack\``,
  );
}
