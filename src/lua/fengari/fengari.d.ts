// The part of fengari's C API that Tenon uses. Its strings are arrays of bytes.
declare module "fengari" {
  export interface State {
    readonly state: unique symbol;
  }
  export type NativeFunction = (L: State) => number;
  export interface Debug {
    readonly source: Uint8Array;
    readonly currentline: number;
  }

  interface Lua {
    readonly LUA_MASKCOUNT: number;
    readonly LUA_MULTRET: number;
    readonly LUA_REGISTRYINDEX: number;
    readonly lua_Debug: new () => Debug;
    lua_absindex(L: State, index: number): number;
    lua_atnativeerror(L: State, handler: NativeFunction): void;
    lua_call(L: State, argumentCount: number, resultCount: number): void;
    lua_checkstack(L: State, count: number): boolean;
    lua_getfield(L: State, table: number, key: string): number;
    lua_getglobal(L: State, name: string): number;
    lua_getinfo(L: State, what: string, debug: Debug): number;
    lua_getmetatable(L: State, index: number): boolean;
    lua_getstack(L: State, level: number, debug: Debug): number;
    lua_gettop(L: State): number;
    lua_getuservalue(L: State, index: number): number;
    lua_error(L: State): never;
    lua_insert(L: State, index: number): void;
    lua_isinteger(L: State, index: number): boolean;
    lua_newtable(L: State): void;
    lua_newuserdata(L: State, size: number): object;
    lua_next(L: State, table: number): number;
    lua_pcall(L: State, argumentCount: number, resultCount: number, handler: number): number;
    lua_pop(L: State, count: number): void;
    lua_pushboolean(L: State, value: boolean): void;
    lua_pushinteger(L: State, value: number): void;
    lua_pushjsclosure(L: State, body: NativeFunction, upvalueCount: number): void;
    lua_pushjsfunction(L: State, body: NativeFunction): void;
    lua_pushlstring(L: State, bytes: Uint8Array, length: number): void;
    lua_pushnil(L: State): void;
    lua_pushnumber(L: State, value: number): void;
    lua_pushvalue(L: State, index: number): void;
    lua_rawequal(L: State, index: number, other: number): number;
    lua_rawget(L: State, table: number): number;
    lua_rawgeti(L: State, table: number, position: number): number;
    lua_rawlen(L: State, index: number): number;
    lua_rawset(L: State, table: number): void;
    lua_rawseti(L: State, table: number, position: number): void;
    lua_replace(L: State, index: number): void;
    lua_setfield(L: State, table: number, key: string): void;
    lua_sethook(L: State, hook: () => void, mask: number, count: number): void;
    lua_setmetatable(L: State, index: number): void;
    lua_settop(L: State, top: number): void;
    lua_setuservalue(L: State, index: number): void;
    lua_toboolean(L: State, index: number): boolean;
    lua_tocfunction(L: State, index: number): NativeFunction;
    lua_tolstring(L: State, index: number): Uint8Array | null;
    lua_tonumber(L: State, index: number): number;
    lua_touserdata(L: State, index: number): unknown;
    lua_type(L: State, index: number): number;
    lua_upvalueindex(upvalue: number): number;
  }

  interface Auxiliary {
    luaL_argerror(L: State, index: number, problem: string): never;
    luaL_checkinteger(L: State, index: number): number;
    luaL_checknumber(L: State, index: number): number;
    luaL_loadbufferx(L: State, source: Uint8Array, length: number, name: Uint8Array, mode: Uint8Array): number;
    luaL_newstate(): State;
    luaL_ref(L: State, table: number): number;
    luaL_requiref(L: State, name: Uint8Array, open: NativeFunction, isGlobal: number): void;
  }

  const fengari: {
    readonly lua: Lua;
    readonly lauxlib: Auxiliary;
    readonly lualib: Record<`luaopen_${"base" | "string" | "table" | "math" | "utf8"}`, NativeFunction>;
    to_luastring(this: void, text: string): Uint8Array;
  };
  export default fengari;
}
