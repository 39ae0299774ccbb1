// Tables and userdata. An anchored metatable is always reachable, so storing one needs no write barrier.
import type { Anchor, LuaTables, LuaUserdata, Span } from "../lua-state.js";
import * as layout from "./layout.js";
import { WasmStack } from "./wasm-stack.js";

const { VALUE_BYTES, VALUE_TAG, TAG_TABLE, TAG_TYPE_BITS, TAG_SHORT_STRING, OBJECT_MARKED, MARKED_BLACK_BIT } = layout;
const { TABLE_FLAGS, TABLE_LSIZENODE, TABLE_ALIMIT, TABLE_ARRAY, TABLE_NODE, TABLE_METATABLE } = layout;
const { NODE_BYTES, NODE_KEY, NODE_KEY_TAG, FLAGS_LIMIT_IS_HINT_BIT, STATE_GLOBAL, GLOBAL_INDEX_NAME } = layout;
const { USERDATA_LEN, USERDATA_METATABLE, USERDATA_BYTES, USERDATA_SLOTS } = layout;

export class WasmObjects extends WasmStack implements LuaTables, LuaUserdata {
  collectSequence(count: number): void {
    this.exports.collectSequence(this.L, count);
  }

  collectEntries(count: number): number {
    return this.exports.collectEntries(this.L, count);
  }

  /** A shape is a table with its keys, in which each value says from which place on the stack it is to be taken. */
  anchorShape(keys: readonly Anchor[]): Anchor {
    this.reserve(2 * keys.length);
    for (const [place, key] of keys.entries()) {
      this.pushAnchor(key);
      this.pushInteger(place);
    }
    this.collectEntries(keys.length);
    return this.anchor();
  }

  collectShape(shape: Anchor, count: number): void {
    this.exports.collectShape(this.L, shape, count);
  }

  lookUp(table: number): void {
    this.exports.lua_rawget(this.L, table);
  }

  setElement(table: number, position: number): void {
    this.exports.setElement(this.L, table, position);
  }

  setEntry(table: number): void {
    this.exports.lua_rawset(this.L, table);
  }

  pushElement(table: number, position: number): void {
    this.exports.pushElement(this.L, table, position);
  }

  pushEntries(index: number): number {
    const count = this.entryCount(index);
    this.reserve(2 * count);
    const table = this.objectAt(index);
    for (let at = 0, size = this.arraySize(table); at < size; at++) {
      const value = this.word(table + TABLE_ARRAY) + at * VALUE_BYTES;
      if (!this.isPresent(value)) continue;
      this.pushInteger(at + 1);
      this.pushValueAt(value);
    }
    for (let node = this.word(table + TABLE_NODE), end = this.nodesEnd(table); node < end; node += NODE_BYTES) {
      if (!this.isPresent(node)) continue;
      this.pushValueAt(node + NODE_KEY, node + NODE_KEY_TAG);
      this.pushValueAt(node);
    }
    return count;
  }

  lengthOf(table: number): number {
    return this.exports.lengthOf(this.L, table);
  }

  entryCount(index: number): number {
    const table = this.objectAt(index);
    let count = 0;
    for (let at = 0, size = this.arraySize(table); at < size; at++) {
      if (this.isPresent(this.word(table + TABLE_ARRAY) + at * VALUE_BYTES)) count++;
    }
    for (let node = this.word(table + TABLE_NODE), end = this.nodesEnd(table); node < end; node += NODE_BYTES) {
      if (this.isPresent(node)) count++;
    }
    return count;
  }

  isSameTable(index: number, other: number): boolean {
    return this.objectAt(index) === this.objectAt(other);
  }

  setMetatable(table: number, metatable: Anchor): void {
    this.setWord(this.objectAt(table) + TABLE_METATABLE, metatable);
  }

  hasMetatable(index: number, metatable: Anchor): boolean {
    const slot = this.slot(index);
    const offset = this.bytes[slot + VALUE_TAG] === TAG_TABLE ? TABLE_METATABLE : USERDATA_METATABLE;
    return this.word(this.word(slot) + offset) === metatable;
  }

  wrapInProxy(template: Anchor): void {
    this.exports.wrapInProxy(this.L, template);
  }

  unwrapProxy(index: number): void {
    const metatable = this.word(this.objectAt(index) + TABLE_METATABLE);
    const node = metatable === 0 ? 0 : this.indexNode(metatable);
    if (node !== 0) this.copyValue(this.slot(index), node);
  }

  pushObject(metatable: Anchor, slotCount: number): void {
    this.exports.lua_newuserdatauv(this.L, 0, slotCount);
    this.setWord(this.objectAt(-1) + USERDATA_METATABLE, metatable);
  }

  pushSlot(object: number, slot: number): void {
    this.pushValueAt(this.objectAt(object) + USERDATA_SLOTS + slot * VALUE_BYTES);
  }

  setSlot(index: number, slot: number): void {
    const object = this.objectAt(index);
    // The collector must hear of a change to an object that it has finished with.
    if (this.bytes[object + OBJECT_MARKED]! & MARKED_BLACK_BIT) {
      this.exports.lua_setiuservalue(this.L, index, slot + 1);
    } else {
      this.copyValue(object + USERDATA_SLOTS + slot * VALUE_BYTES, this.slot(-1));
      this.pop(1);
    }
  }

  pushBlob(metatable: Anchor, source: Uint8Array, start: number, end: number): void {
    const address = this.exports.lua_newuserdatauv(this.L, end - start, 0);
    this.setWord(address - USERDATA_BYTES + USERDATA_METATABLE, metatable);
    this.copyBytes(source, start, end, this.bytes, address);
  }

  readBlob(index: number): Span {
    const { span } = this;
    const blob = this.objectAt(index);
    span.start = blob + USERDATA_BYTES;
    span.end = span.start + this.word(blob + USERDATA_LEN);
    return span;
  }

  private isPresent(value: number): boolean {
    return (this.bytes[value + VALUE_TAG]! & TAG_TYPE_BITS) !== 0;
  }

  private arraySize(table: number): number {
    const limit = this.word(table + TABLE_ALIMIT);
    const isHint = this.bytes[table + TABLE_FLAGS]! & FLAGS_LIMIT_IS_HINT_BIT;
    return isHint && limit > 1 ? 1 << (32 - Math.clz32(limit - 1)) : limit;
  }

  private nodesEnd(table: number): number {
    return this.word(table + TABLE_NODE) + (NODE_BYTES << this.bytes[table + TABLE_LSIZENODE]!);
  }

  /** The node of a metatable that holds `__index`, or 0. */
  private indexNode(metatable: number): number {
    const name = this.word(this.word(this.L + STATE_GLOBAL) + GLOBAL_INDEX_NAME);
    for (let node = this.word(metatable + TABLE_NODE), end = this.nodesEnd(metatable); node < end; node += NODE_BYTES) {
      if (this.word(node + NODE_KEY) === name && this.bytes[node + NODE_KEY_TAG] === TAG_SHORT_STRING) return node;
    }
    return 0;
  }
}
