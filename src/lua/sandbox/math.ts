// The two functions of `math` that neither engine has.
import type { HostFunction, LuaState } from "../lua-state.js";
import { expectNumber, expectWholeNumber } from "./arguments.js";

export function mathAdditions(lua: LuaState): Record<string, HostFunction> {
  return {
    frexp() {
      const [fraction, exponent] = frexp(expectNumber(lua, 1, "frexp"));
      lua.pushFloat(fraction);
      lua.pushInteger(exponent);
      return 2;
    },
    ldexp() {
      lua.pushFloat(ldexp(expectNumber(lua, 1, "ldexp"), expectWholeNumber(lua, 2, "ldexp")));
      return 1;
    },
  };
}

const bits = new DataView(new ArrayBuffer(8));

function frexp(value: number): [fraction: number, exponent: number] {
  if (value === 0 || !Number.isFinite(value)) return [value, 0];
  const shift = Math.abs(value) < 2 ** -1022 ? 64 : 0;
  bits.setFloat64(0, value * 2 ** shift);
  const head = bits.getUint16(0);
  bits.setUint16(0, (head & 0x800f) | (1022 << 4));
  return [bits.getFloat64(0), ((head >> 4) & 0x7ff) - 1022 - shift];
}

function ldexp(value: number, shift: number): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  const [fraction, exponent] = frexp(value);
  // In two steps, because the whole power may lie outside the floats. Only the second can round.
  const half = Math.trunc((exponent + shift) / 2);
  return fraction * 2 ** half * 2 ** (exponent + shift - half);
}
