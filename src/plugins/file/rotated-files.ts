// Finds the files that rotation has renamed.
import { lstatSync, readdirSync, type BigIntStats } from "node:fs";
import { basename, dirname, join } from "node:path";

const COMPRESSED = /\.(gz|bz2|xz|zst|lz4|zip|Z)$/;

export interface Sibling {
  readonly path: string;
  readonly inode: string;
  readonly createdMs: number;
  /** Compression usually keeps it, so it tells an old file's new archive from a new file's. */
  readonly modifiedMs: number;
}

/** Some file systems keep no creation time. The last write orders rotated files nearly as well. */
export function createdMs(stats: BigIntStats): number {
  return Number((stats.birthtimeNs || stats.mtimeNs) / 1000n) / 1000;
}

/** The regular files in the folder of `path`, oldest first; none if the folder cannot be listed. */
export function siblingsOf(path: string): Sibling[] {
  const folder = dirname(path);
  const siblings: Sibling[] = [];
  try {
    for (const name of readdirSync(folder)) {
      const stats = lstatSync(join(folder, name), { bigint: true, throwIfNoEntry: false });
      if (stats?.isFile()) {
        const times = { createdMs: createdMs(stats), modifiedMs: Number(stats.mtimeMs) };
        siblings.push({ path: join(folder, name), inode: String(stats.ino), ...times });
      }
    }
  } catch {
    return [];
  }
  return siblings.sort((a, b) => a.createdMs - b.createdMs || compareNames(a.path, b.path));
}

/**
 * The rotated files of `path` that came after the last one known, oldest first. If that one is still there, they are
 * named as it is, but for their numbers. Otherwise only the usual `name.1` and `name-20260102` are trusted.
 */
export function rotatedSince(
  path: string,
  lastInode: string | undefined,
  knownUntilMs: number,
): { readable: Sibling[]; compressed: Sibling[] } {
  const siblings = siblingsOf(path);
  const lastIndex = siblings.findIndex(({ inode, createdMs }) => inode === lastInode && createdMs <= knownUntilMs);
  const last = siblings[lastIndex];
  const newer = last ? siblings.slice(lastIndex + 1) : siblings.filter(({ createdMs }) => createdMs > knownUntilMs);
  const rotated = newer.filter((sibling) => {
    const name = sibling.path.replace(COMPRESSED, "");
    if (name.startsWith(path) && /^[._-]\d[\d._-]*$/.test(name.slice(path.length))) return true;
    return last !== undefined && name !== path && shapeOf(name, path) === shapeOf(last.path, path);
  });
  const isStillPlain = (archive: Sibling): boolean =>
    siblings.some((sibling) => sibling.path === archive.path.replace(COMPRESSED, ""));
  return {
    readable: rotated.filter((sibling) => !COMPRESSED.test(sibling.path)),
    compressed: rotated.filter((sibling) => COMPRESSED.test(sibling.path) && !isStillPlain(sibling)),
  };
}

/** A rotated name without the numbers that rotation gave it. Those of the stem stay: `app1` is not `app2`. */
function shapeOf(rotatedPath: string, path: string): string {
  const [name, stem] = [basename(rotatedPath), basename(path).replace(/\.[^.]*$/, "")];
  return name.startsWith(stem) ? stem + name.slice(stem.length).replace(/\d+/g, "#") : name;
}

/** For files created within one tick of the clock: a higher counter is older, and a later date is newer. */
function compareNames(a: string, b: string): number {
  const order = a.length - b.length || (a < b ? -1 : 1);
  return /\.\d{1,3}$/.test(a) || /\.\d{1,3}$/.test(b) ? -order : order;
}
