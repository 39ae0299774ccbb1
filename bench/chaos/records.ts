// The records are functions of their Flow and number, so that any copy can be checked byte for byte.
import { appendFileSync } from "node:fs";
import { join } from "node:path";

export const FLOWS = ["direct", "windowed"] as const;
export type FlowName = (typeof FLOWS)[number];

const FEED_INTERVAL_MS = 10;
const RECORDS_PER_FEED = 5;

export function isPoison(seq: number): boolean {
  return seq % 499 === 250;
}

export function recordLine(flow: FlowName, seq: number): string {
  return JSON.stringify({ flow, seq, poison: isPoison(seq), text: `é${seq} `.repeat(seq % 23) });
}

/** Appends numbered records to each Flow's input, whatever happens to Tenon. Its writes end in mid-line. */
export class Feeder {
  /** Of each Flow. */
  written = 0;
  private readonly heldBack = new Map<FlowName, Buffer>();
  private readonly timer = setInterval(() => this.feed(RECORDS_PER_FEED), FEED_INTERVAL_MS);

  constructor(private readonly directory: string) {
    this.feed(RECORDS_PER_FEED);
  }

  feed(count: number): void {
    for (const flow of FLOWS) {
      const lines = Array.from({ length: count }, (_, index) => `${recordLine(flow, this.written + index)}\n`);
      const bytes = Buffer.concat([this.heldBack.get(flow) ?? Buffer.alloc(0), Buffer.from(lines.join(""))]);
      const cut = count === 0 ? bytes.length : bytes.length - (this.written % 31);
      appendFileSync(join(this.directory, `${flow}.txt`), bytes.subarray(0, cut));
      this.heldBack.set(flow, bytes.subarray(cut));
    }
    this.written += count;
  }

  finish(): void {
    clearInterval(this.timer);
    this.feed(0);
  }
}
