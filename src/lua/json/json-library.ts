import type { ByteWriter } from "../byte-writer.js";
import type { CpuMeter } from "../cpu-meter.js";
import type { Anchor, HostFunction, LuaState } from "../lua-state.js";
import { JsonDecoder } from "./decoder.js";
import { JsonEncoder } from "./encoder.js";

/** How Lua values show what JSON has and Lua lacks. */
export interface JsonMarks {
  readonly null: Anchor;
  readonly nullMetatable: Anchor;
  /** The metatable of a table that is an array even when empty. */
  readonly array: Anchor;
}

export function jsonLibrary(
  lua: LuaState,
  meter: CpuMeter,
  writer: ByteWriter,
  marks: JsonMarks,
): Record<string, HostFunction | Anchor> {
  const decoder = new JsonDecoder(lua, meter, marks);
  const encoder = new JsonEncoder(lua, meter, writer, marks);
  const decode = (): number => {
    decoder.decodeArgument();
    return 1;
  };
  const encode = (): number => {
    encoder.encodeArgument();
    return 1;
  };
  return {
    null: marks.null,
    decode: lua.shortcuts?.jsonDecode(decode, marks) ?? decode,
    encode: lua.shortcuts?.jsonEncode(encode, marks) ?? encode,
    array() {
      lua.collectSequence(0);
      lua.setMetatable(-1, marks.array);
      return 1;
    },
  };
}
