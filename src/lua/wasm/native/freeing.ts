// Frees the kinds of object that each record leaves behind, in one call each.
import { Collectable, COLLECTABLE_BIT, LONG_STRING, LuaString, NODE_BYTES, SHORT_STRING } from "./lua";
import { State, Table, TABLE, Userdata, USERDATA, VALUE_BYTES } from "./lua";
import { release } from "./memory";
import { forgetShortString } from "./strings";

declare function freeobj_original(L: State, object: Collectable): void;

/** Replaces Lua's own. */
export function freeobj(L: State, object: Collectable): void {
  const tag = object.tag | COLLECTABLE_BIT;
  let size: usize;
  if (tag === TABLE) {
    const table = changetype<Table>(object);
    const nodeBytes = NODE_BYTES << table.nodeCountLog;
    size = offsetof<Table>();
    if (table.lastFree.address !== 0) giveBack(L, table.nodes.address, nodeBytes);
    else if (table.nodes === table.ownNodes) size += nodeBytes;
    if (table.array.address !== 0) giveBack(L, table.array.address, usize(table.arraySize) * VALUE_BYTES);
  } else if (tag === SHORT_STRING || tag === LONG_STRING) {
    const string = changetype<LuaString>(object);
    size = offsetof<LuaString>() + string.length + 1;
    if (tag === SHORT_STRING) inline.always(forgetShortString(L, string));
  } else if (tag === USERDATA && changetype<Userdata>(object).slotCount === 0) {
    size = offsetof<Userdata>() + changetype<Userdata>(object).length;
  } else return freeobj_original(L, object);
  inline.always(giveBack(L, changetype<usize>(object), size));
}

function giveBack(L: State, block: usize, size: usize): void {
  L.global.debt -= size;
  inline.always(release(block, size));
}
