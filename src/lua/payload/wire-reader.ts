export const VARINT = 0;
export const FIXED_64 = 1;
export const LENGTH_PREFIXED = 2;
const GROUP_START = 3;
const GROUP_END = 4;
export const FIXED_32 = 5;

export const MAX_MESSAGE_DEPTH = 100;

/** The record is not a payload that Lua can be given. */
export class DecodeError extends Error {
  constructor(
    readonly problem: string,
    readonly field?: string,
  ) {
    super(`the payload does not decode${field ? ` at ${field}` : ""}: ${problem}`);
  }
}

/** Reads the protobuf encoding in `bytes[at, end)`. */
export class WireReader {
  /** The halves of the last 64-bit value, both signed. */
  low = 0;
  high = 0;

  constructor(
    public bytes: Uint8Array,
    public at = 0,
    public end = bytes.length,
  ) {}

  /** Returns the low half. */
  varint(): number {
    const { bytes, end } = this;
    let low = 0;
    let high = 0;
    for (let shift = 0, at = this.at; shift < 70 && at < end; shift += 7) {
      const byte = bytes[at++]!;
      if (shift < 32) low |= (byte & 0x7f) << shift;
      if (shift === 28) high = (byte & 0x7f) >> 4;
      else if (shift > 28) high |= (byte & 0x7f) << (shift - 32);
      if (byte < 0x80) {
        this.at = at;
        this.high = high;
        return (this.low = low);
      }
    }
    throw new DecodeError("a number is cut off or too long");
  }

  /** A field's number times 8, plus its wire type. */
  tag(): number {
    const tag = this.varint() >>> 0;
    if (tag < 8 || this.high !== 0) throw new DecodeError("a field number is out of range");
    return tag;
  }

  fixed32(): number {
    const { bytes } = this;
    const at = this.pass(4);
    return bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
  }

  fixed64(): void {
    this.low = this.fixed32();
    this.high = this.fixed32();
  }

  /** Passes a length-prefixed value, and returns where its content starts. It ends at `at`. */
  delimited(): number {
    const length = this.varint() >>> 0;
    return this.pass(this.high === 0 ? length : Infinity);
  }

  skip(tag: number, depth = 0): void {
    const wireType = tag & 7;
    if (wireType === VARINT) this.varint();
    else if (wireType === LENGTH_PREFIXED) this.delimited();
    else if (wireType === FIXED_32) this.pass(4);
    else if (wireType === FIXED_64) this.pass(8);
    else if (wireType === GROUP_START && depth < MAX_MESSAGE_DEPTH) {
      const closer = tag - GROUP_START + GROUP_END;
      for (let inner = this.tag(); inner !== closer; inner = this.tag()) this.skip(inner, depth + 1);
    } else throw new DecodeError(`field ${tag >>> 3} has the wire type ${wireType}`);
  }

  private pass(count: number): number {
    const start = this.at;
    if (count > this.end - start) throw new DecodeError("a value is cut off");
    this.at = start + count;
    return start;
  }
}
