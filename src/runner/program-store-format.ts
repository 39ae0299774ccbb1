// How an installed package lies on disk: a folder with its `files/`, and a record of what they should be.
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { open, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { quoted } from "../document/wording.js";
import { replaceFile } from "../platform/durable-file.js";
import { digestOf, hashFile, type PackageFile } from "../programs/package-files.js";
import { CONTRACT_FILES } from "../programs/package-listing.js";
import { MANIFEST_FILE, programId, type Manifest, type Program } from "../programs/program.js";

const FORMAT_VERSION = 1;
const RECORD_FILE = "record.json";
const SYNCS_AT_ONCE = 16;

interface PackageRecord {
  readonly formatVersion: number;
  readonly programId: string;
  readonly files: readonly PackageFile[];
}

/** A damaged package has its id and digest only if its record can still be read. */
export type StoredPackage =
  | { readonly id: string; readonly digest: string; readonly program: Program }
  | { readonly id?: string; readonly digest?: string; readonly damage: string };

/** Readable at the front, and unique by the hash, since an id can be longer than a file name. */
export function folderNameOf(id: string): string {
  const hash = createHash("sha256").update(id).digest("hex").slice(0, 32);
  return `${id.slice(0, 100).replace(/[^\w.@-]/g, "_")}-${hash}`;
}

export function filesFolderOf(folder: string): string {
  return join(folder, "files");
}

export async function readManifest(directory: string): Promise<Manifest> {
  return JSON.parse(await readFile(join(directory, MANIFEST_FILE), "utf8")) as Manifest;
}

/** Makes an unpacked package durable, and records its files. */
export async function sealPackage(
  folder: string,
  id: string,
  contents: { files: PackageFile[]; folders: string[] },
): Promise<void> {
  const paths = [...contents.files.map(({ path }) => path), ...contents.folders];
  while (paths.length > 0) {
    await Promise.all(paths.splice(-SYNCS_AT_ONCE).map((path) => sync(join(filesFolderOf(folder), path))));
  }
  const record: PackageRecord = { formatVersion: FORMAT_VERSION, programId: id, files: contents.files };
  await replaceFile(join(folder, RECORD_FILE), JSON.stringify(record));
}

/** Compares every file's size, and the content of the three that Tenon reads. Hashing all could take minutes. */
export async function loadPackage(folder: string): Promise<StoredPackage> {
  let record: PackageRecord;
  let identity: { id: string; digest: string };
  try {
    record = JSON.parse(await readFile(join(folder, RECORD_FILE), "utf8")) as PackageRecord;
    if (record.formatVersion !== FORMAT_VERSION) return { damage: `its ${RECORD_FILE} is in an unknown format` };
    if (folderNameOf(record.programId) !== basename(folder)) return { damage: "its folder was renamed" };
    identity = { id: record.programId, digest: digestOf(record.files) };
  } catch {
    return { damage: `its ${RECORD_FILE} cannot be read` };
  }
  const directory = filesFolderOf(folder);
  for (const file of record.files) {
    if (!(await isIntact(directory, file)))
      return { ...identity, damage: `${quoted(file.path)} is missing or changed` };
  }
  const manifest = await readManifest(directory).catch(() => undefined);
  if (!manifest || programId(manifest) !== identity.id)
    return { damage: `its ${RECORD_FILE} does not match its files` };
  return { ...identity, program: { manifest, directory, builtIn: false } };
}

async function isIntact(directory: string, { path, size, sha256 }: PackageFile): Promise<boolean> {
  try {
    const file = join(directory, path);
    return statSync(file).size === size && (!CONTRACT_FILES.includes(path) || (await hashFile(file)) === sha256);
  } catch {
    return false;
  }
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}
