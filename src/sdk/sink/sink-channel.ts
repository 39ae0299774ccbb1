import type { Socket } from "node:net";
import { FrameReader } from "../../protocol/frame-reader.js";
import { FrameType, releaseFrame } from "../../protocol/frames.js";
import type { OpenMessage } from "../../protocol/plugin-messages.js";
import { RecordChunk } from "../../protocol/record-chunk.js";
import { connectTo } from "../../protocol/sockets.js";
import type { Sink } from "../plugin.js";
import type { PluginRuntime } from "../plugin-runtime.js";
import { Delivery, type DeliveryOwner } from "./delivery.js";

const MAX_BATCH_BYTES = 512 * 1024;

/**
 * A Sink's end of one channel. Outputs that arrive during a write form the next batch, and are released as an unbroken
 * prefix. The Pipeline bounds what is unreleased, and with it what waits here.
 */
export class SinkChannel implements DeliveryOwner {
  readonly flowId: string;
  readonly channelIndex: number;
  readonly abandoned: AbortSignal;
  /** How many batches are being written. */
  writing = 0;
  private readonly abandonment = new AbortController();
  private readonly socket: Socket;
  private readonly frames = new FrameReader(Infinity);
  /** Oldest first, until they are released. */
  private readonly deliveries: Delivery[] = [];
  private readonly failing = new Set<Delivery>();
  private startGuest: (() => void) | undefined;
  private isReleaseQueued = false;

  constructor(
    { flowId, channelIndex, socket }: OpenMessage,
    readonly sink: Sink,
    readonly runtime: PluginRuntime,
    private readonly wentQuiet: () => void,
  ) {
    this.flowId = flowId;
    this.channelIndex = channelIndex;
    this.abandoned = this.abandonment.signal;
    this.socket = connectTo(socket, (bytes) => {
      this.frames.append(bytes);
      this.startBatches();
    }).on("close", () => this.abandon());
  }

  abandon(): void {
    this.abandonment.abort();
    this.socket.destroy();
    this.startBatches();
    if (this.writing === 0) this.wentQuiet();
  }

  progressed(): void {
    if (this.isReleaseQueued) return;
    this.isReleaseQueued = true;
    setImmediate(() => {
      this.isReleaseQueued = false;
      this.release();
    });
  }

  setFailure(delivery: Delivery, problem: string | undefined): void {
    if (problem === undefined) this.failing.delete(delivery);
    else this.failing.add(delivery);
    if (problem !== undefined || this.failing.size === 0) {
      this.runtime.reporter.setProblem(`write ${this.channelIndex} ${this.flowId}`, problem);
    }
  }

  /** Runs a write from elsewhere in this channel's name, as one of the batches that it may have in flight. */
  async inTurn(write: () => void | Promise<void>): Promise<void> {
    await new Promise<void>((start) => {
      this.startGuest = start;
      this.startBatches();
    });
    try {
      await write();
    } finally {
      this.writing--;
      if (this.abandoned.aborted) this.abandon();
      else this.startBatches();
    }
  }

  private startBatches(): void {
    const limit = this.sink.maxBatchesInFlight ?? 1;
    if (this.startGuest && (this.writing < limit || this.abandoned.aborted)) {
      this.writing++;
      this.startGuest();
      this.startGuest = undefined;
    }
    while (this.writing < limit && this.failing.size === 0 && !this.abandoned.aborted) {
      if (this.frames.nextFrameBytes() === 0) return;
      void this.deliver();
    }
  }

  private async deliver(): Promise<void> {
    const { records, chunks } = this.takeBatch();
    const delivery = new Delivery(records, this);
    this.deliveries.push(delivery);
    this.writing++;
    await delivery.run();
    this.writing--;
    if (this.abandoned.aborted) return this.abandon();
    for (const chunk of chunks) chunk.recycle();
    this.release();
    this.startBatches();
  }

  /** Moves the whole frames that have arrived into chunks, since the reader's buffer changes with the next read. */
  private takeBatch(): { records: Uint8Array[]; chunks: RecordChunk[] } {
    const { frames } = this;
    const records: Uint8Array[] = [];
    const chunks: RecordChunk[] = [];
    for (let batchBytes = 0; batchBytes < MAX_BATCH_BYTES && frames.nextFrameBytes() > 0;) {
      const first = frames.end;
      const { bytes } = (chunks[chunks.length] = new RecordChunk(frames.nextFrameBytes()));
      const { buffer } = bytes;
      while (frames.end - first + frames.nextFrameBytes() <= bytes.length && frames.next()) {
        if (frames.type !== FrameType.record) continue;
        records.push(new Uint8Array(buffer, frames.start - first, frames.end - frames.start));
      }
      bytes.set(frames.bytes.subarray(first, frames.end));
      batchBytes += frames.end - first;
    }
    return { records, chunks };
  }

  private release(): void {
    let count = 0;
    for (let oldest; (oldest = this.deliveries[0]); this.deliveries.shift()) {
      count += oldest.donePrefix - oldest.released;
      oldest.released = oldest.donePrefix;
      if (oldest.released < oldest.records.length) break;
    }
    if (count > 0) this.socket.write(releaseFrame(count));
  }
}
