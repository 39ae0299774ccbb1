import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { compareText } from "../document/json-node.js";
import { DESCRIPTOR_FILE } from "./program.js";
import { noteSpent } from "./spent-buffers.js";

export interface PackageFile {
  readonly path: string;
  readonly size: number;
  readonly executable: boolean;
  readonly sha256: string;
}

/** A plugin project builds its package into dist/. Any other folder is the package itself. */
export function packageFolderOf(folder: string): string {
  const built = join(folder, "dist");
  return !existsSync(join(folder, DESCRIPTOR_FILE)) && existsSync(join(built, DESCRIPTOR_FILE)) ? built : folder;
}

/** The files and folders of an unpacked package, in a fixed order. The root is the folder `""`. */
export async function listPackage(directory: string): Promise<{ files: PackageFile[]; folders: string[] }> {
  const files: PackageFile[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const name of (await readdir(join(directory, folder))).sort(compareText)) {
      const path = join(folder, name);
      const stats = await stat(join(directory, path));
      if (stats.isDirectory()) folders.push(path);
      else {
        const sha256 = await hashFile(join(directory, path));
        files.push({ path, size: stats.size, executable: (stats.mode & 0o100) !== 0, sha256 });
      }
    }
  }
  return { files, folders };
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    noteSpent(chunk);
  }
  return hash.digest("hex");
}

/** Equal for packages with the same files, whatever their order, times and owners in the archive. */
export function digestOf(files: readonly PackageFile[]): string {
  const hash = createHash("sha256");
  for (const { path, executable, sha256 } of files) hash.update(`${path}\0${executable}\0${sha256}\0`);
  return hash.digest("hex");
}
