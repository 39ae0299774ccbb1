// Tables and userdata. A userdata's user value is the table of its slots, or the string of its bytes.
import fengari from "fengari";
import type { Anchor, LuaTables, LuaUserdata, Span } from "../lua-state.js";
import { FengariStack } from "./fengari-stack.js";

const { lua } = fengari;

export class FengariObjects extends FengariStack implements LuaTables, LuaUserdata {
  collectSequence(count: number): void {
    this.collect(count, (first) => {
      for (let at = 0; at < count; at++) {
        this.pushCopy(first + at);
        this.setElement(-2, at + 1);
      }
    });
  }

  collectEntries(count: number): number {
    this.collect(2 * count, (first) => {
      for (let at = 0; at < count; at++) {
        this.pushCopy(first + 2 * at);
        this.pushCopy(first + 2 * at + 1);
        this.setEntry(-3);
      }
    });
    return this.entryCount(-1);
  }

  /** A shape is the sequence of its keys. */
  anchorShape(keys: readonly Anchor[]): Anchor {
    this.reserve(keys.length);
    for (const key of keys) this.pushAnchor(key);
    this.collectSequence(keys.length);
    return this.anchor();
  }

  collectShape(shape: Anchor, count: number): void {
    this.collect(count, (first) => {
      this.pushAnchor(shape);
      for (let at = 0; at < count; at++) {
        this.pushElement(-1, at + 1);
        this.pushCopy(first + at);
        this.setEntry(-4);
      }
      this.pop(1);
    });
  }

  setElement(table: number, position: number): void {
    lua.lua_rawseti(this.L, table, position);
  }

  setEntry(table: number): void {
    lua.lua_rawset(this.L, table);
  }

  lookUp(table: number): void {
    lua.lua_rawget(this.L, table);
  }

  pushElement(table: number, position: number): void {
    lua.lua_rawgeti(this.L, table, position);
  }

  pushEntries(index: number): number {
    const table = lua.lua_absindex(this.L, index);
    let count = 0;
    for (this.pushNil(); lua.lua_next(this.L, table); this.pushCopy(-2), count++) this.reserve(2);
    return count;
  }

  lengthOf(table: number): number {
    return lua.lua_rawlen(this.L, table);
  }

  entryCount(index: number): number {
    const table = lua.lua_absindex(this.L, index);
    let count = 0;
    for (this.pushNil(); lua.lua_next(this.L, table); this.pop(1)) count++;
    return count;
  }

  isSameTable(index: number, other: number): boolean {
    return Boolean(lua.lua_rawequal(this.L, index, other));
  }

  setMetatable(index: number, metatable: Anchor): void {
    const table = lua.lua_absindex(this.L, index);
    this.pushAnchor(metatable);
    lua.lua_setmetatable(this.L, table);
  }

  hasMetatable(index: number, metatable: Anchor): boolean {
    if (!lua.lua_getmetatable(this.L, index)) return false;
    this.pushAnchor(metatable);
    const isSame = this.isSameTable(-1, -2);
    this.pop(2);
    return isSame;
  }

  wrapInProxy(template: Anchor): void {
    const contents = this.top();
    this.pushAnchor(template);
    lua.lua_newtable(this.L);
    lua.lua_newtable(this.L);
    const metatable = this.top();
    for (let count = this.pushEntries(contents + 1); count > 0; count--) this.setEntry(metatable);
    this.pushCopy(contents);
    lua.lua_setfield(this.L, metatable, "__index");
    lua.lua_setmetatable(this.L, -2);
    this.replace(contents);
    this.truncate(contents);
  }

  unwrapProxy(index: number): void {
    const [table, top] = [lua.lua_absindex(this.L, index), this.top()];
    if (lua.lua_getmetatable(this.L, table) && lua.lua_getfield(this.L, -1, "__index")) this.replace(table);
    this.truncate(top);
  }

  pushObject(metatable: Anchor): void {
    lua.lua_newtable(this.L);
    this.wrapInUserdata(metatable);
  }

  pushSlot(object: number, slot: number): void {
    lua.lua_getuservalue(this.L, object);
    this.pushElement(-1, slot);
    this.replace(-2);
  }

  setSlot(object: number, slot: number): void {
    lua.lua_getuservalue(this.L, object);
    this.pushCopy(-2);
    this.setElement(-2, slot);
    this.pop(2);
  }

  pushBlob(metatable: Anchor, bytes: Uint8Array, start: number, end: number): void {
    this.pushString(bytes, start, end);
    this.wrapInUserdata(metatable);
  }

  readBlob(index: number): Span {
    lua.lua_getuservalue(this.L, index);
    const span = this.readString(-1);
    this.pop(1);
    return span;
  }

  /** Replaces the top `count` values with a new table, which is on top while `fill` runs. */
  private collect(count: number, fill: (first: number) => void): void {
    const first = this.top() - count + 1;
    lua.lua_newtable(this.L);
    fill(first);
    if (count > 0) this.replace(first);
    this.truncate(first);
  }

  private wrapInUserdata(metatable: Anchor): void {
    lua.lua_newuserdata(this.L, 0);
    lua.lua_insert(this.L, -2);
    lua.lua_setuservalue(this.L, -2);
    this.setMetatable(-1, metatable);
  }
}
