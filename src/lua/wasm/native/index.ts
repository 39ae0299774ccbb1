// The code that runs inside the Lua module. This folder is AssemblyScript: scripts/build/lua-module.ts compiles it and
// links it by name, so a `declare function` is one of Lua's own or an import from instance.ts.
// It may have no static data, such as string literals, because the memory is Lua's.
export { call, callPointer, hostFunction } from "./calls";
export { freeobj } from "./freeing";
export { decodeJson } from "./json-decode";
export { encodeJson } from "./json-encode";
export { luaH_get, luaH_getshortstr } from "./lookup";
export { allocate, luaM_malloc_, makeRoom } from "./memory";
export { buildPayload, setField } from "./payload-build";
export { pushRecordEvent } from "./payload-view";
export { copy, fill, stepsLeft, stepsUsedUp } from "./steps";
export { luaS_newlstr } from "./strings";
export {
  collectEntries,
  collectSequence,
  collectShape,
  lengthOf,
  luaH_newkey,
  pushElement,
  setElement,
  wrapInProxy,
} from "./tables";
