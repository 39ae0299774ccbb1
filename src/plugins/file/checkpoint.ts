import { createHash } from "node:crypto";
import { readdirSync, readFileSync, readSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorCodeOf, replaceFile } from "../../sdk/index.js";

const VERSION = 1;
const SAMPLE_BYTES = 4096;

/** How far one file has been acknowledged. */
export interface Position {
  readonly id: string;
  /** Where the file was when it was opened, with links resolved. */
  readonly realPath: string;
  readonly inode: string;
  readonly offset: number;
  /** The file's size at the time. The fingerprint reaches this far, so it also notices the loss of unread lines. */
  readonly size: number;
  readonly fingerprint: string;
}

export interface Checkpoint {
  /** Oldest first. */
  readonly files: readonly Position[];
  /** A rotated file that was created after this time, in Unix milliseconds, has not been read. */
  readonly knownUntilMs: number;
}

/** A digest of a file's first bytes, and of those before `offset` and before `size`. */
export function fingerprint(descriptor: number, offset: number, size: number): string {
  const sample = Buffer.allocUnsafe(SAMPLE_BYTES);
  const hash = createHash("sha256");
  for (const end of [Math.min(size, SAMPLE_BYTES), offset, size]) {
    const length = Math.min(end, SAMPLE_BYTES);
    hash.update(sample.subarray(0, readSync(descriptor, sample, 0, length, end - length)));
  }
  return hash.digest("hex");
}

/** The saved positions for one path. Each path has its own, so a Document that goes back to one resumes it. */
export class CheckpointFile {
  readonly location: string;

  constructor(
    dataDirectory: string,
    private readonly path: string,
  ) {
    const name = `position-${createHash("sha256").update(path).digest("hex").slice(0, 16)}.json`;
    this.location = join(dataDirectory, name);
    const cutOffWrites = readdirSync(dataDirectory).filter((entry) => entry.startsWith(`${name}.`));
    for (const entry of cutOffWrites) rmSync(join(dataDirectory, entry));
  }

  load(): Checkpoint | "absent" | "damaged" {
    let saved: (Checkpoint & { version: number }) | null;
    try {
      saved = JSON.parse(readFileSync(this.location, "utf8")) as typeof saved;
    } catch (error) {
      if (error instanceof SyntaxError) return "damaged";
      if (errorCodeOf(error) === "ENOENT") return "absent";
      throw error;
    }
    if (saved && saved.version > VERSION) {
      throw new Error(`${this.location} was saved by a newer Tenon; upgrade, or remove it to start the file afresh`);
    }
    const isWhole = Array.isArray(saved?.files) && saved.files.every(isPosition) && Number.isFinite(saved.knownUntilMs);
    return saved && isWhole ? saved : "damaged";
  }

  save(checkpoint: Checkpoint): Promise<void> {
    return replaceFile(this.location, `${JSON.stringify({ version: VERSION, path: this.path, ...checkpoint })}\n`);
  }
}

function isPosition(value: Position | null): boolean {
  if (!value || ![value.offset, value.size].every((bytes) => Number.isSafeInteger(bytes) && bytes >= 0)) return false;
  return [value.id, value.realPath, value.inode, value.fingerprint].every((text) => typeof text === "string");
}
