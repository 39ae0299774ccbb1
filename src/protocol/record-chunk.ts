import { Slicer } from "../platform/slicer.js";
import { FrameType, HEADER_BYTES, readUint32, writeHeader } from "./frames.js";

const CHUNK_BYTES = 64 * 1024;
const MAX_SPARE_BUFFERS = 16;
const SHORT_COPY_BYTES = 32;

const spareBuffers: Uint8Array[] = [];

/** Record frames, back to back in a pooled buffer. They are sent from it, and kept in it in case they must go again. */
export class RecordChunk {
  readonly bytes: Uint8Array;
  /** The bytes in use. */
  length = 0;
  /** How many of those have been handed to the socket. */
  sent = 0;
  private readonly slicer = new Slicer();

  /** A chunk with room for a payload of this size, at least. */
  constructor(payloadBytes: number) {
    const needed = HEADER_BYTES + payloadBytes;
    this.bytes = needed > CHUNK_BYTES ? new Uint8Array(needed) : (spareBuffers.pop() ?? new Uint8Array(CHUNK_BYTES));
  }

  fits(payloadBytes: number): boolean {
    return this.length + HEADER_BYTES + payloadBytes <= this.bytes.length;
  }

  append(source: Uint8Array, start: number, end: number): void {
    const { bytes } = this;
    const size = end - start;
    const at = this.length + HEADER_BYTES;
    writeHeader(bytes, this.length, FrameType.record, size);
    if (size <= SHORT_COPY_BYTES) for (let index = 0; index < size; index++) bytes[at + index] = source[start + index]!;
    else bytes.set(size === source.length ? source : this.slicer.slice(source, start, end), at);
    this.length = at + size;
  }

  payloadBytesAt(frameOffset: number): number {
    return readUint32(this.bytes, frameOffset);
  }

  payloadAt(frameOffset: number): Uint8Array {
    const start = frameOffset + HEADER_BYTES;
    return this.bytes.subarray(start, start + this.payloadBytesAt(frameOffset));
  }

  takeUnsent(): Uint8Array {
    const unsent = this.bytes.subarray(this.sent, this.length);
    this.sent = this.length;
    return unsent;
  }

  /** Only once nothing reads it any more, the socket included. */
  recycle(): void {
    if (this.bytes.length === CHUNK_BYTES && spareBuffers.length < MAX_SPARE_BUFFERS) spareBuffers.push(this.bytes);
  }
}
