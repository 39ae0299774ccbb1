// Numbers as JSON text. The usual ones are written digit by digit, with no JavaScript string on the way.
import type { ByteWriter } from "../byte-writer.js";
import { DOT, EXACT_DIGITS, EXACT_POWERS_OF_TEN, MINUS, ZERO } from "./syntax.js";

const CHUNK_DIGITS = 8;
const CHUNK = 1e8;
const SHORT_FRACTION_DIGITS = 6;
const SHORT_FRACTION_SCALE = 1e6;

/** Takes a safe integer. */
export function writeInteger(writer: ByteWriter, value: number): void {
  if (value < 0) writer.byte(MINUS);
  const size = Math.abs(value);
  if (size < CHUNK) return writeDigits(writer, size, digitCount(size));
  const high = Math.floor(size / CHUNK);
  writeDigits(writer, high, digitCount(high));
  writeDigits(writer, size - high * CHUNK, CHUNK_DIGITS);
}

/** Takes a finite float, and writes the shortest digits that read back the same, never in the look of an integer. */
export function writeFloat(writer: ByteWriter, value: number): void {
  const size = Math.abs(value);
  const scaled = Math.round(size * SHORT_FRACTION_SCALE);
  if (scaled >= EXACT_POWERS_OF_TEN[EXACT_DIGITS]! || scaled / SHORT_FRACTION_SCALE !== size) {
    const text = String(value);
    return writer.ascii(size >= 1e21 ? text.replace("+", "") : Number.isInteger(value) ? `${text}.0` : text);
  }
  if (value < 0 || Object.is(value, -0)) writer.byte(MINUS);
  const whole = Math.floor(size);
  let fraction = (scaled - whole * SHORT_FRACTION_SCALE) | 0;
  let places = SHORT_FRACTION_DIGITS;
  for (; places > 1 && fraction % 10 === 0; places--) fraction = (fraction / 10) | 0;
  writeInteger(writer, whole);
  writer.byte(DOT);
  writeDigits(writer, fraction, places);
}

function digitCount(value: number): number {
  let count = 1;
  while (value >= EXACT_POWERS_OF_TEN[count]!) count++;
  return count;
}

/** Writes exactly `count` digits of a value below 2^31. */
function writeDigits(writer: ByteWriter, value: number, count: number): void {
  const bytes = writer.reserve(count);
  for (let at = writer.length + count - 1, rest = value | 0; at >= writer.length; at--) {
    const tens = (rest / 10) | 0;
    bytes[at] = ZERO + rest - tens * 10;
    rest = tens;
  }
  writer.length += count;
}
