// Lua's stack, read and written in the module's memory. Only what allocates calls into the module.
// Any such call may move the stack, so no address of a slot is kept across one.
import { stackExceeded } from "../errors.js";
import type { Anchor, LuaStack, LuaType, Span } from "../lua-state.js";
import type { Instance, LuaExports } from "./instance.js";
import * as layout from "./layout.js";

const { STATE_TOP, STATE_CI, CALL_FUNC, CALL_TOP, VALUE_BYTES, VALUE_TAG, TAG_TYPE_BITS, TAG_COLLECTABLE_BIT } = layout;
const { TAG_NIL, TAG_FALSE, TAG_TRUE, TAG_INTEGER, TAG_FLOAT, TAG_SHORT_STRING, OBJECT_TAG } = layout;
const { STRING_SHRLEN, STRING_LNGLEN, STRING_CONTENTS, SCRATCH_START, REGISTRY_INDEX } = layout;

const TYPES: readonly LuaType[] = ["nil", "boolean", "userdata", "float", "string", "table", "function", "userdata"];
/** The slots that `reserve` leaves free beyond those asked for. */
const SPARE_SLOTS = 18;

export class WasmStack implements Omit<LuaStack, "pushFunction"> {
  scratch: Uint8Array = new Uint8Array();
  protected exports!: LuaExports;
  protected bytes: Uint8Array = this.scratch;
  protected words: Int32Array = new Int32Array();
  protected floats: Float64Array = new Float64Array();
  protected L = 0;
  protected readonly span = { bytes: this.bytes, start: 0, end: 0 };

  protected attach(instance: Instance): void {
    ({ exports: this.exports, bytes: this.bytes, words: this.words, floats: this.floats } = instance);
    this.scratch = instance.scratch;
    this.span.bytes = instance.bytes;
  }

  top(): number {
    return ((this.word(this.L + STATE_TOP) - this.functionSlot()) >> 4) - 1;
  }

  truncate(top: number): void {
    this.setWord(this.L + STATE_TOP, this.functionSlot() + (top + 1) * VALUE_BYTES);
  }

  pop(count: number): void {
    this.setWord(this.L + STATE_TOP, this.word(this.L + STATE_TOP) - count * VALUE_BYTES);
  }

  reserve(count: number): void {
    const free = (this.word(this.word(this.L + STATE_CI) + CALL_TOP) - this.word(this.L + STATE_TOP)) >> 4;
    if (free >= count + SPARE_SLOTS) return;
    if (!this.exports.lua_checkstack(this.L, count + 4 * SPARE_SLOTS)) throw stackExceeded();
  }

  replace(index: number): void {
    this.copyValue(this.slot(index), this.slot(-1));
    this.pop(1);
  }

  /** Lua never moves an object, so its address serves as the anchor. */
  anchor(): Anchor {
    const object = this.objectAt(-1);
    this.exports.luaL_ref(this.L, REGISTRY_INDEX);
    return object as Anchor;
  }

  typeOf(index: number): LuaType {
    const slot = this.slot(index);
    if (slot >= this.word(this.L + STATE_TOP)) return "nil";
    const tag = this.bytes[slot + VALUE_TAG]!;
    return tag === TAG_INTEGER ? "integer" : TYPES[tag & TAG_TYPE_BITS]!;
  }

  readBoolean(index: number): boolean {
    return this.bytes[this.slot(index) + VALUE_TAG] === TAG_TRUE;
  }

  readNumber(index: number): number {
    const slot = this.slot(index);
    if (this.bytes[slot + VALUE_TAG] === TAG_FLOAT) return this.floats[slot >> 3]!;
    return this.word(slot + 4) * 2 ** 32 + (this.word(slot) >>> 0);
  }

  readBigInteger(index: number): bigint {
    const slot = this.slot(index);
    return (BigInt(this.word(slot + 4)) << 32n) | BigInt(this.word(slot) >>> 0);
  }

  readString(index: number): Span {
    const { span, bytes } = this;
    const slot = this.slot(index);
    const string = this.word(slot);
    const isShort = bytes[slot + VALUE_TAG] === TAG_SHORT_STRING;
    span.start = string + STRING_CONTENTS;
    span.end = span.start + (isShort ? bytes[string + STRING_SHRLEN]! : this.word(string + STRING_LNGLEN));
    return span;
  }

  pushNil(): void {
    this.pushTag(TAG_NIL);
  }

  pushBoolean(value: boolean): void {
    this.pushTag(value ? TAG_TRUE : TAG_FALSE);
  }

  pushInteger(value: number): void {
    const slot = this.pushTag(TAG_INTEGER);
    this.setWord(slot, value);
    this.setWord(slot + 4, Math.floor(value / 2 ** 32));
  }

  pushBigInteger(value: bigint): void {
    const slot = this.pushTag(TAG_INTEGER);
    this.setWord(slot, Number(value & 0xffffffffn));
    this.setWord(slot + 4, Number(value >> 32n));
  }

  pushFloat(value: number): void {
    this.floats[this.pushTag(TAG_FLOAT) >> 3] = value;
  }

  pushString(source: Uint8Array, start: number, end: number): void {
    const origin = this.addressOf(source);
    if (origin >= 0) this.exports.lua_pushlstring(this.L, origin + start, end - start);
    else this.pushOutsideString(source.subarray(start, end));
  }

  pushCopy(index: number): void {
    this.pushValueAt(this.slot(index));
  }

  pushAnchor(anchor: Anchor): void {
    this.setWord(this.pushTag(this.bytes[anchor + OBJECT_TAG]! | TAG_COLLECTABLE_BIT), anchor);
  }

  copyBytes(source: Uint8Array, start: number, end: number, target: Uint8Array, at: number): void {
    const from = this.addressOf(source);
    const to = this.addressOf(target);
    if (from >= 0 && to >= 0) this.exports.copy(to + at, from + start, end - start);
    else target.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), at);
  }

  protected word(address: number): number {
    return this.words[address >> 2]!;
  }

  protected setWord(address: number, value: number): void {
    this.words[address >> 2] = value;
  }

  protected slot(index: number): number {
    return (index > 0 ? this.functionSlot() : this.word(this.L + STATE_TOP)) + index * VALUE_BYTES;
  }

  protected objectAt(index: number): number {
    return this.word(this.slot(index));
  }

  protected copyValue(to: number, from: number, tagAddress = from + VALUE_TAG): void {
    this.setWord(to, this.word(from));
    this.setWord(to + 4, this.word(from + 4));
    this.bytes[to + VALUE_TAG] = this.bytes[tagAddress]!;
  }

  protected pushValueAt(address: number, tagAddress = address + VALUE_TAG): void {
    this.copyValue(this.pushTag(TAG_NIL), address, tagAddress);
  }

  /** Lends `use` a copy of the bytes inside the module's memory. */
  protected withCopy<Result>(source: Uint8Array, use: (address: number) => Result): Result {
    const address = this.exports.malloc(source.length);
    this.bytes.set(source, address);
    const result = use(address);
    this.exports.free(address);
    return result;
  }

  private pushOutsideString(source: Uint8Array): void {
    this.withCopy(source, (address) => this.exports.lua_pushlstring(this.L, address, source.length));
  }

  private pushTag(tag: number): number {
    const slot = this.word(this.L + STATE_TOP);
    this.setWord(this.L + STATE_TOP, slot + VALUE_BYTES);
    this.bytes[slot + VALUE_TAG] = tag;
    return slot;
  }

  private functionSlot(): number {
    return this.word(this.word(this.L + STATE_CI) + CALL_FUNC);
  }

  /** Where an array starts in the module's memory, or -1 if it lies outside. */
  private addressOf(array: Uint8Array): number {
    return array === this.bytes ? 0 : array === this.scratch ? SCRATCH_START : -1;
  }
}
