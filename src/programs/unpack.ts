import { createReadStream } from "node:fs";
import { mkdir, open, rm, type FileHandle } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { errorCodeOf } from "../platform/errors.js";
import { PackageError } from "./package-error.js";
import { invalid, MAX_PACKAGE_BYTES, tooLarge } from "./package-listing.js";
import { readArchive } from "./read-archive.js";

/**
 * Unpacks an uploaded .tar.gz into the new folder `directory`, using a file beside it. The archive is vetted as it
 * arrives and unpacked only afterwards, so that a decompression bomb never reaches the disk.
 * On a refusal the upload is left open for the reply, and the caller removes what was written.
 */
export async function unpack(upload: Readable, directory: string): Promise<void> {
  const archivePath = `${directory}.tar.gz`;
  const archive = await open(archivePath, "wx", 0o600);
  try {
    const parts = readArchive(copying(receive(upload), archive));
    while (!(await parts.next()).done);
  } finally {
    await archive.close();
  }
  await extract(archivePath, directory);
  await rm(archivePath);
}

async function* receive(upload: Readable): AsyncGenerator<Buffer> {
  try {
    yield* upload.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  } catch {
    throw new PackageError("plugin_package_invalid", "the upload was cut off; send the package again");
  }
}

async function* copying(chunks: AsyncIterable<Buffer>, copy: FileHandle): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > MAX_PACKAGE_BYTES) throw tooLarge("is over 1 GiB");
    await copy.writeFile(chunk);
    yield chunk;
  }
}

async function extract(archivePath: string, directory: string): Promise<void> {
  let file: FileHandle | undefined;
  let path = "";
  try {
    for await (const part of readArchive(createReadStream(archivePath))) {
      if (Buffer.isBuffer(part)) {
        await file?.writeFile(part);
        continue;
      }
      await file?.close();
      path = part.path;
      const target = join(directory, path);
      await mkdir(part.kind === "folder" ? target : dirname(target), { recursive: true, mode: 0o700 });
      file = part.kind === "file" ? await open(target, "wx", part.executable ? 0o500 : 0o400) : undefined;
    }
  } catch (error) {
    // File systems that ignore case, or allow only short paths, refuse what the listing admitted.
    if (!["EEXIST", "ENOTDIR", "ENAMETOOLONG", "EILSEQ"].includes(errorCodeOf(error) ?? "")) throw error;
    throw invalid(path, `cannot be stored on this file system (${errorCodeOf(error)}); rename it`);
  } finally {
    await file?.close();
  }
}
