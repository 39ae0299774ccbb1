// Each protobuf scalar type: how it goes from the wire to Lua, which Lua values it takes, and how they go back.
import { isNumber } from "../sandbox/arguments.js";
import type { ByteWriter } from "../byte-writer.js";
import type { LuaState } from "../lua-state.js";
import { isUtf8Range, pushText, readText } from "../text.js";
import { DecodeError, FIXED_32, FIXED_64, LENGTH_PREFIXED, VARINT, type WireReader } from "./wire-reader.js";
import { writeFixed32, writeVarint } from "./wire-writer.js";

export interface Scalar {
  readonly wireType: number;
  /** Completes "takes ...". */
  readonly expected: string;
  /** Pushes the value that the reader is at. A type's default is what it reads from zeros. */
  readonly push: (lua: LuaState, reader: WireReader) => void;
  readonly accepts: (lua: LuaState, index: number) => boolean;
  /** Writes a value that `accepts` has passed. */
  readonly write: (lua: LuaState, index: number, writer: ByteWriter) => void;
}

/** How an integer of 64 bits, as two signed halves, lies on the wire. `read` leaves them in the reader. */
interface IntegerEncoding {
  readonly wireType: number;
  read(reader: WireReader): void;
  write(writer: ByteWriter, low: number, high: number): void;
}

const PLAIN: IntegerEncoding = { wireType: VARINT, read: (reader) => void reader.varint(), write: writeVarint };

const FOUR_BYTES: IntegerEncoding = {
  wireType: FIXED_32,
  read: (reader) => void (reader.low = reader.fixed32()),
  write: writeFixed32,
};

const EIGHT_BYTES: IntegerEncoding = {
  wireType: FIXED_64,
  read: (reader) => reader.fixed64(),
  write(writer, low, high) {
    writeFixed32(writer, low);
    writeFixed32(writer, high);
  },
};

const ZIGZAG_32: IntegerEncoding = {
  wireType: VARINT,
  read: (reader) => void (reader.low = (reader.varint() >>> 1) ^ -(reader.low & 1)),
  write: (writer, low) => writeVarint(writer, (low << 1) ^ (low >> 31)),
};

const ZIGZAG_64: IntegerEncoding = {
  wireType: VARINT,
  read(reader) {
    const sign = -(reader.varint() & 1);
    reader.low = ((reader.low >>> 1) | (reader.high << 31)) ^ sign;
    reader.high = (reader.high >>> 1) ^ sign;
  },
  write: (writer, low, high) =>
    writeVarint(writer, (low << 1) ^ (high >> 31), ((high << 1) | (low >>> 31)) ^ (high >> 31)),
};

function writeBig(encoding: IntegerEncoding, writer: ByteWriter, value: bigint): void {
  encoding.write(writer, Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n)));
}

function integerWriter(encoding: IntegerEncoding): Scalar["write"] {
  return (lua, index, writer) => {
    const value = lua.readNumber(index);
    if (Number.isSafeInteger(value)) encoding.write(writer, value | 0, Math.floor(value / 2 ** 32));
    else writeBig(encoding, writer, lua.readBigInteger(index));
  };
}

function integer32(encoding: IntegerEncoding, sign: "signed" | "unsigned"): Scalar {
  const [min, max] = sign === "signed" ? [-(2 ** 31), 2 ** 31 - 1] : [0, 2 ** 32 - 1];
  return {
    wireType: encoding.wireType,
    expected: `an integer from ${min} to ${max}`,
    push(lua, reader) {
      encoding.read(reader);
      lua.pushInteger(min < 0 ? reader.low : reader.low >>> 0);
    },
    accepts: (lua, index) =>
      lua.typeOf(index) === "integer" && lua.readNumber(index) >= min && lua.readNumber(index) <= max,
    write: integerWriter(encoding),
  };
}

function signed64(encoding: IntegerEncoding): Scalar {
  return {
    wireType: encoding.wireType,
    expected: "an integer",
    push(lua, reader) {
      encoding.read(reader);
      const value = reader.high * 2 ** 32 + (reader.low >>> 0);
      if (Number.isSafeInteger(value)) lua.pushInteger(value);
      else lua.pushBigInteger((BigInt(reader.high) << 32n) | BigInt(reader.low >>> 0));
    },
    accepts: (lua, index) => lua.typeOf(index) === "integer",
    write: integerWriter(encoding),
  };
}

function unsigned64(encoding: IntegerEncoding): Scalar {
  const isDecimal = (text: string): boolean => /^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 2n ** 64n;
  return {
    wireType: encoding.wireType,
    expected: 'a decimal string from "0" to "18446744073709551615"',
    push(lua, reader) {
      encoding.read(reader);
      pushText(lua, String((BigInt(reader.high >>> 0) << 32n) | BigInt(reader.low >>> 0)));
    },
    accepts: (lua, index) => lua.typeOf(index) === "string" && isDecimal(readText(lua, index)),
    write: (lua, index, writer) => writeBig(encoding, writer, BigInt(readText(lua, index))),
  };
}

const floatBits = new DataView(new ArrayBuffer(8));

const FLOAT: Scalar = {
  wireType: FIXED_32,
  expected: "a finite number within the range of a 32-bit float",
  push(lua, reader) {
    floatBits.setInt32(0, reader.fixed32());
    lua.pushFloat(floatBits.getFloat32(0));
  },
  accepts: (lua, index) => isNumber(lua, index) && Number.isFinite(Math.fround(lua.readNumber(index))),
  write(lua, index, writer) {
    floatBits.setFloat32(0, lua.readNumber(index));
    writeFixed32(writer, floatBits.getInt32(0));
  },
};

const DOUBLE: Scalar = {
  wireType: FIXED_64,
  expected: "a finite number",
  push(lua, reader) {
    floatBits.setInt32(4, reader.fixed32());
    floatBits.setInt32(0, reader.fixed32());
    lua.pushFloat(floatBits.getFloat64(0));
  },
  accepts: (lua, index) => isNumber(lua, index) && Number.isFinite(lua.readNumber(index)),
  write(lua, index, writer) {
    floatBits.setFloat64(0, lua.readNumber(index));
    EIGHT_BYTES.write(writer, floatBits.getInt32(4), floatBits.getInt32(0));
  },
};

const BOOL: Scalar = {
  wireType: VARINT,
  expected: "a boolean",
  push: (lua, reader) => lua.pushBoolean((reader.varint() | reader.high) !== 0),
  accepts: (lua, index) => lua.typeOf(index) === "boolean",
  write: (lua, index, writer) => writer.byte(lua.readBoolean(index) ? 1 : 0),
};

const BYTES: Scalar = {
  wireType: LENGTH_PREFIXED,
  expected: "a string",
  push: (lua, reader) => lua.pushString(reader.bytes, reader.delimited(), reader.at),
  accepts: (lua, index) => lua.typeOf(index) === "string",
  write(lua, index, writer) {
    const { bytes, start, end } = lua.readString(index);
    writeVarint(writer, end - start);
    writer.copy(bytes, start, end);
  },
};

const STRING: Scalar = {
  wireType: LENGTH_PREFIXED,
  expected: "a string of valid UTF-8",
  push(lua, reader) {
    const start = reader.delimited();
    if (!isUtf8Range(reader.bytes, start, reader.at)) throw new DecodeError("a string is not valid UTF-8");
    lua.pushString(reader.bytes, start, reader.at);
  },
  accepts(lua, index) {
    if (lua.typeOf(index) !== "string") return false;
    const { bytes, start, end } = lua.readString(index);
    return isUtf8Range(bytes, start, end);
  },
  write: BYTES.write,
};

export function enumScalar(symbols: readonly (readonly [name: string, number: number])[]): Scalar {
  const numbers = new Map(symbols);
  // Of several names for one number, the first counts.
  const names = new Map(symbols.toReversed().map(([name, number]) => [number, name]));
  return {
    wireType: VARINT,
    expected: `one of ${symbols.map(([name]) => `"${name}"`).join(", ")}`,
    push(lua, reader) {
      const name = names.get(reader.varint());
      if (name === undefined) throw new DecodeError(`its enum has no symbol with the number ${reader.low}`);
      pushText(lua, name);
    },
    accepts: (lua, index) => lua.typeOf(index) === "string" && numbers.has(readText(lua, index)),
    write(lua, index, writer) {
      const number = numbers.get(readText(lua, index))!;
      writeVarint(writer, number, number >> 31);
    },
  };
}

/** By the number of the type in descriptor.proto. */
export const SCALARS: ReadonlyMap<number, Scalar> = new Map([
  [1, DOUBLE],
  [2, FLOAT],
  [3, signed64(PLAIN)],
  [4, unsigned64(PLAIN)],
  [5, integer32(PLAIN, "signed")],
  [6, unsigned64(EIGHT_BYTES)],
  [7, integer32(FOUR_BYTES, "unsigned")],
  [8, BOOL],
  [9, STRING],
  [12, BYTES],
  [13, integer32(PLAIN, "unsigned")],
  [15, integer32(FOUR_BYTES, "signed")],
  [16, signed64(EIGHT_BYTES)],
  [17, integer32(ZIGZAG_32, "signed")],
  [18, signed64(ZIGZAG_64)],
]);
