// Lua 5.4 in WebAssembly.
//
// Whatever ends the VM is a JavaScript exception that flies through Lua's frames without unwinding them. So no `pcall`
// can catch it, the script's line can still be read afterwards, and `call` needs no protected call of its own. The
// memory is then in no state to go on, and `restart` overwrites it with a snapshot.
import type { CpuMeter } from "../cpu-meter.js";
import { memoryExceeded, ScriptError, UncaughtError } from "../errors.js";
import { SCRIPT_NAME, type LuaState } from "../lua-state.js";
import type { Shortcuts } from "../shortcuts.js";
import { pushText, readText } from "../text.js";
import { heapBytes, instantiate, restoreSnapshot, takeSnapshot, type Instance, type Snapshot } from "./instance.js";
import * as layout from "./layout.js";
import { WasmShortcuts } from "./wasm-shortcuts.js";

const { USED_BYTES, LIMIT_BYTES, STATE_ERRFUNC, STATE_GLOBAL, GLOBAL_TOTALBYTES, VALUE_BYTES } = layout;
const { SCRATCH_START, DEBUG_SOURCE, DEBUG_CURRENTLINE, DEBUG_BYTES } = layout;

/** Where on the stack the message handler for everything outside a pcall stays. */
const HANDLER_OFFSET = VALUE_BYTES;
const NO_LIMIT = 2 ** 31 - 1;
const STEPS_PER_HOST_CALL = 200;
/** The collector takes the heap for this much larger, so that it does not mark a small one every few records. */
const BALLAST_BYTES = 64 * 1024;
/** An instance whose heap has grown past this is replaced at a restart, to give the pages back... */
const GROWN_BYTES = 2 * 1024 * 1024;
/** ...but seldom, because the old one lingers until JavaScript collects it. */
const REPLACEMENT_INTERVAL_SECONDS = 10;

export class WasmState extends WasmShortcuts implements LuaState {
  readonly shortcuts: Shortcuts = this;
  raised: ScriptError | undefined;
  private instance: Instance | undefined;
  private replacedAtSeconds = -Infinity;
  private saved: { readonly snapshot: Snapshot; readonly prepared: unknown } | undefined;

  constructor(
    private readonly limitBytes: number,
    private readonly meter: CpuMeter,
  ) {
    super();
  }

  restart<Prepared>(prepare: () => Prepared): Prepared {
    if (this.saved) {
      restoreSnapshot(this.instanceToReuse(), this.saved.snapshot);
    } else {
      const instance = this.newInstance();
      this.openState();
      const prepared = prepare();
      this.saved = { prepared, snapshot: takeSnapshot(instance) };
    }
    return this.saved.prepared as Prepared;
  }

  compile(source: Uint8Array, name: string): void {
    const mode = this.placeText("t", SCRATCH_START);
    const chunkName = this.placeText(`=${name}`, mode + 2);
    const load = (address: number): number =>
      this.exports.luaL_loadbufferx(this.L, address, source.length, chunkName, mode);
    this.setWord(this.L + STATE_ERRFUNC, 0);
    const status = this.withCopy(source, load);
    this.setWord(this.L + STATE_ERRFUNC, HANDLER_OFFSET);
    if (status !== 0) throw new ScriptError(readText(this, -1));
  }

  call(argumentCount: number, resultCount: number): void {
    this.exports.call(this.L, argumentCount, resultCount);
  }

  failedLine(): number | undefined {
    if (!this.instance) return undefined;
    const { exports, L } = this;
    const debug = SCRATCH_START;
    const what = this.placeText("Sl", debug + DEBUG_BYTES);
    const expected = Buffer.from(`=${SCRIPT_NAME}\0`);
    try {
      for (let level = 0; exports.lua_getstack(L, level, debug); level++) {
        exports.lua_getinfo(L, what, debug);
        const source = this.word(debug + DEBUG_SOURCE);
        if (expected.equals(this.bytes.subarray(source, source + expected.length))) {
          return Math.max(1, this.word(debug + DEBUG_CURRENTLINE));
        }
      }
    } catch {
      // The script was stopped while Lua moved its stack, which leaves the frames unreadable.
    }
    return undefined;
  }

  memoryBytes(): number {
    return this.instance ? this.word(USED_BYTES) : 0;
  }

  setOutsideBytes(bytes: number): void {
    const limit = Math.min(this.limitBytes - bytes, NO_LIMIT);
    this.setWord(LIMIT_BYTES, limit);
    if (this.word(USED_BYTES) > limit) this.exports.makeRoom(0);
  }

  private instanceToReuse(): Instance {
    const instance = this.instance!;
    const grown = heapBytes(instance) - this.saved!.snapshot.heap.length > GROWN_BYTES;
    if (!grown || process.uptime() - this.replacedAtSeconds < REPLACEMENT_INTERVAL_SECONDS) return instance;
    this.replacedAtSeconds = process.uptime();
    return this.newInstance();
  }

  private newInstance(): Instance {
    this.instance = instantiate(this.limitBytes, {
      callHost: (id, argumentCount) => this.callHost(id, argumentCount),
      checkCpu: () => this.meter.check(),
      outOfMemory: () => {
        throw memoryExceeded(this.limitBytes);
      },
    });
    this.attach(this.instance);
    return this.instance;
  }

  private openState(): void {
    const { exports } = this;
    this.functions = [];
    this.setWord(LIMIT_BYTES, NO_LIMIT);
    const L = (this.L = exports.lua_newstate(layout.functionPointer("allocate"), 0));
    this.setWord(layout.STATE, L);
    for (const name of ["base", "string", "table", "math", "utf8"] as const) {
      exports[`luaopen_${name}`](L);
      exports.lua_setglobal(L, this.placeText(name, SCRATCH_START));
    }
    const total = this.word(L + STATE_GLOBAL) + GLOBAL_TOTALBYTES;
    this.setWord(total, this.word(total) + BALLAST_BYTES);

    this.pushFunction(() => {
      throw new UncaughtError();
    });
    this.setWord(L + STATE_ERRFUNC, HANDLER_OFFSET);
  }

  private callHost(id: number, argumentCount: number): number {
    this.meter.spend(STEPS_PER_HOST_CALL);
    try {
      return this.functions[id]!(argumentCount);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      this.raised = error;
      this.truncate(0);
      pushText(this, error.message);
      return -1;
    }
  }

  /** Writes a C string, and returns its address. */
  private placeText(text: string, address: number): number {
    this.bytes.set(Buffer.from(`${text}\0`), address);
    return address;
  }
}
