import { closeSync, constants, fdatasync, fstatSync, openSync, readSync, writeSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { errorCodeOf, syncDirectory } from "../../sdk/index.js";

const LF = 10;
const syncData = promisify(fdatasync);

/** One open file that is appended to. After any failure it must be closed, and the path opened again. */
export class OutputFile {
  private readonly descriptor: number;
  private readonly opened: Stats;
  /** The size that the last append left. Any other means that somebody else has written or truncated. */
  private expectedSize = 0;
  private lastSync: Promise<void> | undefined;
  private nextSync: Promise<void> | undefined;

  constructor(private readonly path: string) {
    const { O_RDWR, O_APPEND, O_CREAT, O_NOCTTY } = constants;
    this.descriptor = openSync(path, O_RDWR | O_APPEND | O_CREAT | O_NOCTTY, 0o666);
    this.opened = fstatSync(this.descriptor);
    if (!this.opened.isFile() && !this.opened.isCharacterDevice()) {
      closeSync(this.descriptor);
      throw new Error("it is not a regular file");
    }
  }

  is(stats: Stats): boolean {
    return stats.ino === this.opened.ino && stats.dev === this.opened.dev;
  }

  /** Appends to the file, now of `size` bytes. `lines` starts with an LF, which only an unterminated file gets. */
  append(lines: Uint8Array, size: number): void {
    const start = size === this.expectedSize || this.endsWithLf(size) ? 1 : 0;
    for (let at = start; at < lines.length;) at += writeSync(this.descriptor, lines, at, lines.length - at);
    this.expectedSize = size + lines.length - start;
  }

  /**
   * Resolves once everything appended so far is on the disk. Callers that arrive during one sync share the next.
   * One failure fails all later calls, because the kernel reports lost pages only once.
   */
  sync(): Promise<void> | undefined {
    if (!this.opened.isFile()) return undefined;
    this.nextSync ??= this.lastSync = (this.lastSync ?? this.syncName()).then(() => {
      this.nextSync = undefined;
      return syncData(this.descriptor);
    });
    return this.nextSync;
  }

  /** Never rejects: whoever waits for a sync learns of its failure. */
  async close(): Promise<void> {
    await Promise.allSettled([this.lastSync]);
    try {
      closeSync(this.descriptor);
    } catch {
      // The descriptor is released all the same.
    }
  }

  /** The file may be new. A folder that cannot be opened or synced at all must not stop every write. */
  private async syncName(): Promise<void> {
    await syncDirectory(dirname(this.path)).catch((error: unknown) => {
      if (!["EACCES", "EINVAL", "ENOTSUP"].includes(errorCodeOf(error) ?? "")) throw error;
    });
  }

  private endsWithLf(size: number): boolean {
    const last = Buffer.alloc(1, LF);
    if (size > 0) readSync(this.descriptor, last, 0, 1, size - 1);
    return last[0] === LF;
  }
}
