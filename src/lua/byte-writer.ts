import { memoryExceeded } from "./errors.js";
import type { LuaState } from "./lua-state.js";

/** Assembles bytes in the engine's scratch room, and moves to a larger array of its own when they outgrow it. */
export class ByteWriter {
  bytes: Uint8Array;
  length = 0;

  constructor(
    private readonly lua: LuaState,
    private readonly limitBytes: number,
  ) {
    this.bytes = lua.scratch;
  }

  /** Empties the writer, and lets go of a larger array. */
  reset(): void {
    this.bytes = this.lua.scratch;
    this.length = 0;
  }

  /** Makes room for `count` more bytes, and returns the array to write them to. */
  reserve(count: number): Uint8Array {
    if (this.length + count > this.bytes.length) this.grow(this.length + count);
    return this.bytes;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  copy(source: Uint8Array, start: number, end: number): void {
    const bytes = this.reserve(end - start);
    this.lua.copyBytes(source, start, end, bytes, this.length);
    this.length += end - start;
  }

  ascii(text: string): void {
    const bytes = this.reserve(text.length);
    let length = this.length;
    for (let at = 0; at < text.length; at++) bytes[length++] = text.charCodeAt(at);
    this.length = length;
  }

  private grow(needed: number): void {
    if (needed > this.limitBytes) throw memoryExceeded(this.limitBytes);
    const larger = new Uint8Array(Math.min(2 * needed, this.limitBytes));
    larger.set(this.bytes.subarray(0, this.length));
    this.bytes = larger;
  }
}
