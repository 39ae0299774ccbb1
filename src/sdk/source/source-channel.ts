// A Source's end of one channel: its window, and the records that wait to be sent or sent again.
//
// Invariants:
// - Every submitted record is handed back to the owner once for each time that it is sent, and once
//   if it never is.
// - Resends go out in their original order, ahead of anything that has not been sent yet.
import type { Socket } from "node:net";
import { FrameReader } from "../../protocol/frame-reader.js";
import { endFrame, FrameType, MAX_MESSAGE_BYTES, OK, type Result } from "../../protocol/frames.js";
import type { SourceBinding } from "../../protocol/plugin-messages.js";
import { readResult } from "../../protocol/result-frames.js";
import { connectTo } from "../../protocol/sockets.js";
import { STOPPED_CAUSE } from "../dead-letters/replay.js";
import { OpenRecords, type RecordVisitor } from "./open-records.js";

export type Failure = Exclude<Result, { status: "OK" }>;

const STOPPED: Failure = { status: "RETRY", cause: STOPPED_CAUSE };
/** A record that has not failed again by then is waiting for an emit, which may need new input. */
const TRIAL_MS = 1000;
/** Lets a Source read ahead into its socket while the pages of a few slow records stay alive. */
const HELD_BYTES_FACTOR = 4;

/** A record off the fast path, with a payload of its own. It stands in for its ticket while it is open. */
export class KeptRecord<Ticket> {
  /** Its place among the records of its channel, from when it was first sent. */
  order = Infinity;
  scriptFailures = 0;
  errors = 0;

  constructor(
    readonly ticket: Ticket,
    readonly payload: Uint8Array,
  ) {}
}

export interface ChannelOwner<Ticket> {
  settle(ticket: Ticket): void;
  succeed(record: KeptRecord<Ticket>): void;
  fail(channel: SourceChannel<Ticket>, record: KeptRecord<Ticket>, failure: Failure): void;
  /** Results have been handled, so there may be room. */
  progressed(): void;
}

export class SourceChannel<Ticket> {
  /** The Source has stopped reading, so nothing is sent again. */
  isEnding = false;
  isClosed = false;
  private socket: Socket | undefined;
  private readonly open = new OpenRecords<Ticket | KeptRecord<Ticket>>();
  private resends: KeptRecord<Ticket>[] = [];
  private unsent: KeptRecord<Ticket>[] = [];
  private resendTimer: NodeJS.Timeout | undefined;
  /** Runs while a record that has failed is being tried again. Nothing new passes it meanwhile. */
  private trial: NodeJS.Timeout | undefined;
  private isFlushQueued = false;
  private result = OK;
  private occupied = 0;
  private occupiedBytes = 0;

  constructor(
    readonly index: number,
    private readonly binding: SourceBinding,
    private readonly owner: ChannelOwner<Ticket>,
  ) {}

  get isConnected(): boolean {
    return this.socket !== undefined;
  }

  connect(path: string): void {
    const frames = new FrameReader(MAX_MESSAGE_BYTES);
    this.socket = connectTo(path, (bytes) => {
      for (frames.append(bytes); frames.next();) {
        if (frames.type === FrameType.result) readResult(frames.bytes, frames.start, frames.end, this.handleResult);
      }
      this.sendWaiting();
      this.owner.progressed();
    }).on("close", () => this.close());
    this.flush();
    if (this.isEnding) this.socket.write(endFrame());
  }

  hasRoom(): boolean {
    const isWaiting = this.resends.length > 0 || this.unsent.length > 0 || this.trial !== undefined;
    return !isWaiting && !this.isEnding && this.hasWindow(this.occupied, this.occupiedBytes);
  }

  submit(payload: Uint8Array, ticket: Ticket): void {
    if (this.hasRoom()) return this.send(payload, ticket);
    const record = new KeptRecord(ticket, new Uint8Array(payload));
    if (this.isEnding) queueMicrotask(() => this.owner.fail(this, record, STOPPED));
    else {
      this.unsent.push(record);
      if (this.unsent.length === 1) this.sendWaiting();
    }
  }

  /**
   * Counts a failed record against the window until the returned function is called, so that it pauses the Source.
   * One that nothing may pass takes the whole window.
   */
  occupy({ payload }: KeptRecord<Ticket>, places: number): () => void {
    this.occupied += places;
    this.occupiedBytes += payload.length;
    return () => {
      this.occupied -= places;
      this.occupiedBytes -= payload.length;
    };
  }

  /** Records that fail together go again together, after the first one's delay. */
  resend(record: KeptRecord<Ticket>, delayMs: number): void {
    this.resends.push(record);
    this.resendTimer ??= setTimeout(() => {
      this.resendTimer = undefined;
      this.sendWaiting();
      this.owner.progressed();
    }, delayMs);
  }

  /** Sends all that still waits, so that a clean stop leaves no gap, and then says that nothing follows. */
  end(): void {
    if (this.isEnding) return;
    this.isEnding = true;
    clearTimeout(this.resendTimer);
    this.resendTimer = undefined;
    this.sendWaiting();
    this.flush();
    this.socket?.write(endFrame());
  }

  /** No result will come any more, so what is open gets RETRY. */
  close(): void {
    this.end();
    this.isClosed = true;
    this.socket?.destroy();
    this.handleResult(0, Infinity, STOPPED);
    this.owner.progressed();
  }

  private hasWindow(moreRecords: number, moreBytes: number): boolean {
    const { open, binding } = this;
    return (
      open.count + moreRecords < binding.maxPendingRecords &&
      open.payloadBytes + moreBytes < binding.maxPendingBytes &&
      open.heldBytes < HELD_BYTES_FACTOR * binding.maxPendingBytes
    );
  }

  private sendWaiting(): void {
    if (this.resendTimer) return;
    if (this.resends.length > 0) {
      if (this.resends.some(({ errors }) => errors > 0)) this.beginTrial();
      this.resends = this.sendFrom(this.resends.sort((a, b) => a.order - b.order));
    }
    const mayPass = this.resends.length === 0 && (this.trial === undefined || this.isEnding);
    if (mayPass && this.unsent.length > 0) this.unsent = this.sendFrom(this.unsent);
  }

  private beginTrial(): void {
    clearTimeout(this.trial);
    this.trial = setTimeout(() => {
      this.trial = undefined;
      this.sendWaiting();
      this.owner.progressed();
    }, TRIAL_MS);
  }

  /** Returns the records that have no room yet. */
  private sendFrom(records: KeptRecord<Ticket>[]): KeptRecord<Ticket>[] {
    let sent = 0;
    for (; sent < records.length && (this.isEnding || this.hasWindow(0, 0)); sent++) {
      this.send(records[sent]!.payload, records[sent]!);
    }
    return sent === 0 ? records : records.slice(sent);
  }

  private send(payload: Uint8Array, ticket: Ticket | KeptRecord<Ticket>): void {
    this.open.add(payload, ticket);
    if (this.isFlushQueued) return;
    this.isFlushQueued = true;
    setImmediate(this.flush);
  }

  private readonly flush = (): void => {
    this.isFlushQueued = false;
    const { socket } = this;
    if (socket) this.open.send((frames) => socket.write(frames));
  };

  private readonly handleResult = (first: number, count: number, result: Result): void => {
    this.result = result;
    this.open.take(first, count, result === OK ? this.succeed : this.fail);
  };

  private readonly succeed: RecordVisitor<Ticket | KeptRecord<Ticket>> = (held) => {
    if (held instanceof KeptRecord) this.owner.succeed(held);
    else this.owner.settle(held);
  };

  private readonly fail: RecordVisitor<Ticket | KeptRecord<Ticket>> = (held, number, chunk, offset) => {
    const record = held instanceof KeptRecord ? held : new KeptRecord(held, chunk.payloadAt(offset).slice());
    record.order = Math.min(record.order, number);
    this.owner.fail(this, record, this.result as Failure);
  };
}
