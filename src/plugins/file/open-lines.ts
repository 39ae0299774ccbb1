import type { LineReader } from "./line-reader.js";

/** The lines that were submitted and are not yet acknowledged. Tickets are reused, so the window bounds its size. */
export class OpenLines {
  private readonly readers: (LineReader | undefined)[] = [];
  private readonly offsets: number[] = [];
  private readonly freeTickets: number[] = [];

  /** Returns the line's ticket. */
  add(reader: LineReader, offset: number): number {
    const ticket = this.freeTickets.pop() ?? this.readers.length;
    this.readers[ticket] = reader;
    this.offsets[ticket] = offset;
    return ticket;
  }

  acknowledge(ticket: number): void {
    this.readers[ticket] = undefined;
    this.freeTickets.push(ticket);
  }

  /** The offset of the reader's first open line, or Infinity. */
  firstOffset(reader: LineReader): number {
    let first = Infinity;
    for (let ticket = 0; ticket < this.readers.length; ticket++) {
      if (this.readers[ticket] === reader) first = Math.min(first, this.offsets[ticket]!);
    }
    return first;
  }
}
