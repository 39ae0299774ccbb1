import type { DiagnosticText, LineFilter } from "./diagnostic-text.js";

const LF = 10;
const CR = 13;

/** Cuts a plugin's output into diagnostics. A line over the limit is reported at once, and its rest is discarded. */
export class LineSplitter {
  private parts: Buffer[] = [];
  private partBytes = 0;
  private discarding = false;

  constructor(
    private readonly filter: LineFilter,
    private readonly listener: (line: DiagnosticText) => void,
  ) {}

  write(output: Buffer): void {
    for (let start = 0; start < output.length;) {
      const lineEnd = output.indexOf(LF, start);
      const end = lineEnd === -1 ? output.length : lineEnd;
      if (!this.discarding) this.take(output, start, end, lineEnd !== -1);
      if (lineEnd !== -1) this.discarding = false;
      start = end + 1;
    }
  }

  /** Reports a last line that has no line end. */
  end(): void {
    if (this.partBytes > 0) this.take(Buffer.alloc(0), 0, 0, true);
  }

  private take(output: Buffer, start: number, end: number, isWhole: boolean): void {
    const lineBytes = this.partBytes + end - start;
    if (!isWhole && lineBytes <= this.filter.maxBytes + 1) {
      this.parts.push(Buffer.from(output.subarray(start, end)));
      this.partBytes = lineBytes;
      return;
    }
    if (this.filter.admits(lineBytes)) {
      const line = Buffer.concat([...this.parts, output.subarray(start, end)]);
      this.listener(this.filter.describe(isWhole && line.at(-1) === CR ? line.subarray(0, -1) : line));
    }
    if (this.partBytes > 0) this.parts = [];
    this.partBytes = 0;
    this.discarding = true;
  }
}
