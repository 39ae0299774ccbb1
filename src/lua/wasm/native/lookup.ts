// Looks up a short string, as every field access does. These replace Lua's own, and count only the steps of a collision.
import { LuaString, SHORT_STRING, Table, Value } from "./lua";
import { spend } from "./steps";

declare function luaH_get_original(table: Table, key: Value): Value;

/** What Lua gives for a key that is not there. */
const ABSENT_KEY: usize = 11560;

export function luaH_getshortstr(table: Table, key: LuaString): Value {
  let node = inline.always(table.mainNode(key));
  while (node.key !== key || node.keyTag !== SHORT_STRING) {
    if (node.next === 0) return changetype<Value>(ABSENT_KEY);
    node = node.neighbour(node.next);
    inline.always(spend(1));
  }
  return node;
}

export function luaH_get(table: Table, key: Value): Value {
  if (key.tag !== SHORT_STRING) return luaH_get_original(table, key);
  return inline.always(luaH_getshortstr(table, key.object<LuaString>()));
}
