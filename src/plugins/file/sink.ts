import { statSync } from "node:fs";
import { resolve } from "node:path";
import { PayloadReader, type Batch, type PluginContext, type Sink } from "../../sdk/index.js";
import type { FileConfig } from "./config.js";
import { writeFailure } from "./file-errors.js";
import { OutputFile } from "./output-file.js";

const LF = 10;
const USUAL_BUFFER_BYTES = 512 * 1024;
/** While one `fdatasync` runs, this many batches of a channel can gather for the next. */
const BATCHES_PER_SYNC = 64;

/** Appends each batch with one synchronous write, so that lines of different channels never mix. */
export class FileSink implements Sink {
  readonly maxBatchesInFlight: number;
  private readonly path: string;
  private readonly syncs: boolean;
  private readonly usualBuffer = Buffer.allocUnsafeSlow(USUAL_BUFFER_BYTES);
  private file: OutputFile | undefined;
  private failedAtStart = false;

  constructor(private readonly context: PluginContext<FileConfig>) {
    const { sink } = context.config;
    if (!sink) throw new Error('this instance is a Sink of a Flow, so its config needs "sink": {"path": ...}');
    this.path = resolve(context.workingDirectory, sink.path);
    this.syncs = sink.sync ?? true;
    this.maxBatchesInFlight = this.syncs ? BATCHES_PER_SYNC : 1;
    try {
      this.file = new OutputFile(this.path);
    } catch (error) {
      // A wrong path shows before the first record does.
      this.failedAtStart = true;
      context.reportProblem(writeFailure(error).message);
    }
  }

  write({ records }: Batch): void | Promise<void> {
    // A payload is longer than its line and LF, unless it is empty.
    let capacity = 1;
    for (const record of records) capacity += record.length || 1;
    const buffer = capacity <= USUAL_BUFFER_BYTES ? this.usualBuffer : Buffer.allocUnsafeSlow(capacity);
    let end = 0;
    buffer[end++] = LF;
    for (const record of records) {
      const line = lineOf(record);
      buffer.set(line, end);
      end += line.length;
      buffer[end++] = LF;
    }
    const file = this.append(buffer, end);
    if (!this.syncs) return undefined;
    return file.sync()?.catch((error: unknown) => {
      if (this.file === file) void this.close();
      throw writeFailure(error);
    });
  }

  async close(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    await file?.close();
  }

  /** Appends to whichever file is at the path now. */
  private append(buffer: Uint8Array, end: number): OutputFile {
    if (this.failedAtStart) {
      this.failedAtStart = false;
      this.context.reportProblem(undefined);
    }
    try {
      let stats = statSync(this.path, { throwIfNoEntry: false });
      while (!stats || !this.file?.is(stats)) {
        void this.close();
        this.file = new OutputFile(this.path);
        stats = statSync(this.path, { throwIfNoEntry: false });
      }
      this.file.append(buffer, end, stats.size);
      return this.file;
    } catch (error) {
      void this.close();
      throw writeFailure(error);
    }
  }
}

const EMPTY = new Uint8Array();

function lineOf(record: Uint8Array): Uint8Array {
  const reader = new PayloadReader(record);
  let line: Uint8Array = EMPTY;
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) line = reader.bytes();
  }
  return line;
}
