import { createReadStream } from "node:fs";
import { open, rm, stat, truncate } from "node:fs/promises";
import { dirname } from "node:path";
import { replaceFile, syncDirectory } from "../../platform/durable-file.js";
import { errorCodeOf } from "../../platform/errors.js";

const LF = 10;
const REWRITE_BLOCK_BYTES = 64 * 1024;

/** The lines of a dead-letter file. Its caller makes one change at a time. */
export class DeadLetterFile {
  lineCount = 0;
  sizeBytes = 0;

  constructor(readonly path: string) {}

  /** Catches up with the file on disk, which a crash may have left with half a line or an operator may have removed. */
  async refresh(): Promise<void> {
    const sizeOnDisk = await stat(this.path).then(
      ({ size }) => size,
      (error: unknown) => {
        if (errorCodeOf(error) === "ENOENT") return 0;
        throw error;
      },
    );
    if (sizeOnDisk === this.sizeBytes) return;
    let [lineCount, sizeBytes] = [0, 0];
    for await (const line of this.lines(sizeOnDisk)) {
      lineCount++;
      sizeBytes += line.length;
    }
    // A cut-off line was never synced, so its record was never acknowledged and will come again.
    if (sizeBytes < sizeOnDisk) await truncate(this.path, sizeBytes);
    this.lineCount = lineCount;
    this.sizeBytes = sizeBytes;
  }

  /** The whole lines in the first `sizeBytes`, each with its LF. */
  async *lines(sizeBytes: number): AsyncGenerator<Buffer> {
    if (sizeBytes === 0) return;
    let parts: Buffer[] = [];
    for await (const block of createReadStream(this.path, { end: sizeBytes - 1 }) as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end; (end = block.indexOf(LF, start) + 1) > 0; start = end) {
        yield parts.length === 0 ? block.subarray(start, end) : Buffer.concat([...parts, block.subarray(start, end)]);
        parts = [];
      }
      if (start < block.length) parts.push(block.subarray(start));
    }
  }

  async append(lines: readonly Buffer[]): Promise<void> {
    const content = Buffer.concat(lines);
    const file = await open(this.path, "a", 0o600);
    try {
      await file.appendFile(content);
      await file.datasync();
      if (this.sizeBytes === 0) await syncDirectory(dirname(this.path));
    } catch (error) {
      await file.truncate(this.sizeBytes);
      throw error;
    } finally {
      await file.close();
    }
    this.lineCount += lines.length;
    this.sizeBytes += content.length;
  }

  /** Removes lines by their number from 0. */
  async remove(isRemoved: (lineNumber: number) => boolean): Promise<void> {
    await replaceFile(this.path, this.blocksWithout(isRemoved));
    await this.refresh();
    if (this.lineCount === 0) await this.clear();
  }

  async clear(): Promise<void> {
    await rm(this.path, { force: true });
    await syncDirectory(dirname(this.path));
    this.lineCount = this.sizeBytes = 0;
  }

  private async *blocksWithout(isRemoved: (lineNumber: number) => boolean): AsyncGenerator<Buffer> {
    let [block, blockBytes, lineNumber] = [[] as Buffer[], 0, 0];
    for await (const line of this.lines(this.sizeBytes)) {
      if (isRemoved(lineNumber++)) continue;
      block.push(Buffer.from(line));
      blockBytes += line.length;
      if (blockBytes < REWRITE_BLOCK_BYTES) continue;
      yield Buffer.concat(block);
      [block, blockBytes] = [[], 0];
    }
    yield Buffer.concat(block);
  }
}
