// Lua 5.4's own structures, as lobject.h and lstate.h lay them out on wasm32, as far as they are used here.

export const NIL: u8 = 0;
export const EMPTY: u8 = 16;
export const ABSENT: u8 = 32;
export const FALSE: u8 = 1;
export const TRUE: u8 = 17;
export const INTEGER: u8 = 3;
export const FLOAT: u8 = 19;
export const SHORT_STRING: u8 = 68;
export const LONG_STRING: u8 = 84;
export const TABLE: u8 = 69;
export const USERDATA: u8 = 71;
export const COLLECTABLE_BIT: u8 = 64;
export const WHITE_BITS: u8 = 24;
export const BLACK_BIT: u8 = 32;

export const VALUE_BYTES: usize = 16;
export const NODE_BYTES: usize = 24;

/** As in layout.ts. */
export const SCRATCH_START: usize = 1083712;
export const SCRATCH_END: usize = SCRATCH_START + 64 * 1024;

@unmanaged
export class Value {
  bits: i64;
  tag: u8;

  get address(): usize {
    return changetype<usize>(this);
  }
  get isNil(): bool {
    return (this.tag & 15) === 0;
  }
  get isString(): bool {
    return (this.tag & 15) === 4;
  }
  get float(): f64 {
    return reinterpret<f64>(this.bits);
  }
  object<Type>(): Type {
    return changetype<Type>(load<usize>(this.address));
  }
  set(tag: u8, bits: i64): void {
    this.bits = bits;
    this.tag = tag;
  }
  setObject<Type>(object: Type): void {
    this.set(changetype<Collectable>(object).tag | COLLECTABLE_BIT, changetype<usize>(object));
  }
  copyFrom(other: Value): void {
    this.set(other.tag, other.bits);
  }
  plus(count: isize): Value {
    return changetype<Value>(this.address + count * VALUE_BYTES);
  }
}

@unmanaged
export class Node extends Value {
  keyTag: u8;
  /** How many nodes on the next one with the same hash lies, or 0. */
  next: i32;
  key: LuaString;

  neighbour(count: isize): Node {
    return changetype<Node>(this.address + count * NODE_BYTES);
  }
  distanceTo(other: Node): i32 {
    return i32(other.address - this.address) / i32(NODE_BYTES);
  }
}

@unmanaged
export class Collectable {
  nextObject: usize;
  tag: u8;
  marked: u8;
}

@unmanaged
export class LuaString extends Collectable {
  extra: u8;
  shortLength: u8;
  hash: u32;
  /** For a short string, the next one in its bucket. */
  longLength: usize;

  get start(): usize {
    return changetype<usize>(this) + 16;
  }
  get length(): usize {
    return (this.tag | COLLECTABLE_BIT) === SHORT_STRING ? usize(this.shortLength) : this.longLength;
  }
}

@unmanaged
export class Table extends Collectable {
  flags: u8;
  nodeCountLog: u8;
  /** If the top bit of `flags` is set, the array's size is the next power of two. */
  arrayLimit: u32;
  array: Value;
  nodes: Node;
  lastFree: Node;
  metatable: usize;
  grayList: usize;

  get nodeCount(): i32 {
    return 1 << i32(this.nodeCountLog);
  }
  get arraySize(): i32 {
    return (this.flags & 128) !== 0 && this.arrayLimit > 1 ? 1 << (32 - clz(this.arrayLimit - 1)) : this.arrayLimit;
  }
  /** Where a table that never changes has its nodes: in its own block. Without a `lastFree`, Lua leaves them alone. */
  get ownNodes(): Node {
    return changetype<Node>(changetype<usize>(this) + offsetof<Table>());
  }
  /** Where the chain for a short string starts. */
  mainNode(key: LuaString): Node {
    return this.nodes.neighbour(key.hash & (this.nodeCount - 1));
  }
}

@unmanaged
export class Userdata extends Collectable {
  slotCount: u16;
  length: usize;
  metatable: usize;

  slot(index: i32): Value {
    return changetype<Value>(changetype<usize>(this) + 24).plus(index);
  }
}

@unmanaged
export class Global {
  allocator: usize;
  allocatorData: usize;
  totalBytes: isize;
  debt: isize;
  estimate: usize;
  lastAtomic: usize;
  stringBuckets: usize;
  stringCount: i32;
  stringBucketCount: i32;
  registry: i64;
  registryTag: i64;
  nil: i64;
  nilTag: i64;
  seed: u32;
  currentWhite: u8;
  collectorState: u8;
  collectorKind: u8;
  forbidsEmergencyCollection: bool;
  collectorSettings: i64;
  allObjects: usize;

  /** The string `__index`. */
  get indexName(): LuaString {
    return changetype<LuaString>(load<usize>(changetype<usize>(this), 172));
  }
}

@unmanaged
export class Call {
  callee: Value;
  top: Value;
}

@unmanaged
export class State extends Collectable {
  status: u16;
  callCount: u16;
  top: Value;
  global: Global;
  call: Call;

  get argumentCount(): i32 {
    return i32((this.top.address - this.call.callee.address) / VALUE_BYTES) - 1;
  }
  argument(position: i32): Value {
    return this.call.callee.plus(position);
  }
  /** The integer in an upvalue of the running function, counted from 0. */
  upvalue(index: i32): i32 {
    return i32(changetype<Value>(this.call.callee.object<usize>() + 16).plus(index).bits);
  }
  /** Adds a slot, which must be set before anything is allocated. */
  push(): Value {
    const slot = this.top;
    this.top = slot.plus(1);
    return slot;
  }
  /** May move the stack. */
  reserve(count: i32): bool {
    return this.top.plus(count).address < this.call.top.address || lua_checkstack(this, count + 32) !== 0;
  }
  collectGarbageIfDue(): void {
    if (this.global.debt > 0) luaC_step(this);
  }
}

declare function lua_checkstack(L: State, count: i32): i32;
declare function luaC_step(L: State): void;
