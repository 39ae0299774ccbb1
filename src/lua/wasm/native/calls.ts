import { State } from "./lua";
import { resetSteps } from "./steps";

declare function callHost(id: i32, argumentCount: i32): i32;
declare function lua_callk(L: State, argumentCount: i32, resultCount: i32, context: i32, continuation: i32): void;
declare function lua_error(L: State): i32;

/** Runs the host function whose number is in upvalue 0. The host answers -1 to raise the value on top. */
export function hostFunction(L: State): i32 {
  const resultCount = callHost(L.upvalue(0), L.argumentCount);
  return resultCount < 0 ? lua_error(L) : resultCount;
}

/** How a shortcut gives up: it drops what it has pushed, and the host function starts afresh. */
export function leaveToHost(L: State, argumentCount: i32): i32 {
  L.top = L.argument(argumentCount + 1);
  return hostFunction(L);
}

export function call(L: State, argumentCount: i32, resultCount: i32): void {
  resetSteps();
  lua_callk(L, argumentCount, resultCount, 0, 0);
}

/** The body of a protected call, which Emscripten runs through JavaScript to catch its longjmp. */
export function callPointer(pointer: u32, first: i32, second: i32): void {
  call_indirect<void>(pointer, first, second);
}
