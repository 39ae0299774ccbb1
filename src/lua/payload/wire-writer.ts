import type { ByteWriter } from "../byte-writer.js";

/** Writes a 64-bit value, given as its halves. */
export function writeVarint(writer: ByteWriter, low: number, high = 0): void {
  const bytes = writer.reserve(10);
  let length = writer.length;
  while (high !== 0 || low >>> 7 !== 0) {
    bytes[length++] = low | 0x80;
    low = (low >>> 7) | (high << 25);
    high >>>= 7;
  }
  bytes[length++] = low;
  writer.length = length;
}

export function writeFixed32(writer: ByteWriter, value: number): void {
  for (let shift = 0; shift < 32; shift += 8) writer.byte(value >> shift);
}

/** Starts a length-prefixed value whose length is not known yet. Pass the result to `endDelimited`. */
export function beginDelimited(writer: ByteWriter): number {
  writer.byte(0);
  return writer.length;
}

export function endDelimited(writer: ByteWriter, contentStart: number): void {
  const length = writer.length - contentStart;
  let extraBytes = 0;
  for (let rest = length >>> 7; rest !== 0; rest >>>= 7) extraBytes++;
  if (extraBytes > 0) writer.reserve(extraBytes).copyWithin(contentStart + extraBytes, contentStart, writer.length);
  writer.length = contentStart - 1;
  writeVarint(writer, length);
  writer.length += length;
}
