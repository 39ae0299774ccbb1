import { RecordChunk } from "../../protocol/record-chunk.js";

/** A chunk of sent records, with the ticket of each. */
class Page<Ticket> extends RecordChunk {
  readonly tickets: Ticket[] = [];
  /** Where each record's frame starts, or -1 once it has its result. */
  readonly offsets: number[] = [];
  openCount = 0;

  constructor(
    payloadBytes: number,
    readonly firstNumber: number,
  ) {
    super(payloadBytes);
  }
}

/** `chunk.payloadAt(offset)` is the record's payload, during the call. */
export type RecordVisitor<Ticket> = (ticket: Ticket, number: number, chunk: RecordChunk, offset: number) => void;

/**
 * The records of one channel that have no result yet, numbered as the channel numbers them. They stay in the frames
 * that were sent, so keeping them for a resend costs no copy and no object per record.
 */
export class OpenRecords<Ticket> {
  count = 0;
  payloadBytes = 0;
  /** All the memory held, which is more than `payloadBytes` when a few old records keep whole pages alive. */
  heldBytes = 0;
  nextNumber = 0;
  private readonly pages: Page<Ticket>[] = [];
  private writing: Page<Ticket> | undefined;

  add(payload: Uint8Array, ticket: Ticket): void {
    let page = this.writing;
    if (!page?.fits(payload.length)) {
      this.pages.push((page = this.writing = new Page(payload.length, this.nextNumber)));
      this.heldBytes += page.bytes.length;
    }
    page.offsets.push(page.length);
    page.tickets.push(ticket);
    page.append(payload, 0, payload.length);
    page.openCount++;
    this.count++;
    this.nextNumber++;
    this.payloadBytes += payload.length;
  }

  send(write: (frames: Uint8Array) => void): void {
    for (const page of this.pages) if (page.sent < page.length) write(page.takeUnsent());
  }

  /** Visits and removes those of the `count` records from `first` that are open. The visitor may add records. */
  take(first: number, count: number, visit: RecordVisitor<Ticket>): void {
    const end = Math.min(first + count, this.nextNumber);
    for (let pageIndex = 0; pageIndex < this.pages.length; pageIndex++) {
      const page = this.pages[pageIndex]!;
      const { firstNumber, offsets } = page;
      if (firstNumber >= end) return;
      const last = Math.min(end - firstNumber, offsets.length);
      for (let index = Math.max(first - firstNumber, 0); index < last; index++) {
        const offset = offsets[index]!;
        if (offset < 0) continue;
        offsets[index] = -1;
        page.openCount--;
        this.count--;
        this.payloadBytes -= page.payloadBytesAt(offset);
        visit(page.tickets[index]!, firstNumber + index, page, offset);
      }
      if (page.openCount > 0) continue;
      this.pages.splice(pageIndex--, 1);
      this.heldBytes -= page.bytes.length;
      if (this.writing === page) this.writing = undefined;
      page.recycle();
    }
  }
}
