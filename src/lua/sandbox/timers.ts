import { ScriptError } from "../errors.js";
import type { HostFunction, LuaState } from "../lua-state.js";
import { readText } from "../text.js";
import type { Effects } from "./effects.js";

const MAX_ID_BYTES = 128;
/** Keeps every deadline exact as a float. It is over 140,000 years. */
const MAX_DELAY_MS = 2 ** 52;

/** An id may be any bytes, so it goes to the host with one character for each. */
export const TIMER_ID_ENCODING = "latin1";

export function timerFunctions(lua: LuaState, effects: Effects): Record<string, HostFunction> {
  function idAt(index: number): string {
    const type = lua.typeOf(index);
    if (type === "nil") return "";
    const { start, end } = type === "string" ? lua.readString(index) : { start: 0, end: 0 };
    if (end === start || end - start > MAX_ID_BYTES) {
      throw new ScriptError(`timer id must be a non-empty string of at most ${MAX_ID_BYTES} bytes`);
    }
    return readText(lua, index, TIMER_ID_ENCODING);
  }

  return {
    setTimeout() {
      const delayMs = lua.typeOf(1) === "integer" ? lua.readNumber(1) : -1;
      if (delayMs < 0) throw new ScriptError("setTimeout delay must be a non-negative integer");
      if (delayMs > MAX_DELAY_MS) throw new ScriptError("setTimeout delay is out of range");
      effects.setTimer(idAt(2), delayMs);
      return 0;
    },
    clearTimeout() {
      effects.clearTimer(idAt(1));
      return 0;
    },
    hasTimeout() {
      lua.pushBoolean(effects.hasTimer(idAt(1)));
      return 1;
    },
  };
}
