/** An ordinary Lua error: `pcall` returns its message. If nobody catches it, the report adds the `detail`. */
export class ScriptError extends Error {
  constructor(
    message: string,
    readonly detail?: string,
  ) {
    super(message);
  }
}

/** An error that left `main` or the top level. Its value is still on top of the Lua stack. */
export class UncaughtError extends Error {}

export type FatalCause = "cpu_time_exceeded" | "memory_exceeded" | "resource_limit_exceeded" | "sandbox_violation";

/** Ends the VM. It passes through `pcall` and `xpcall`. */
export class FatalError extends Error {
  constructor(
    override readonly cause: FatalCause,
    message: string,
  ) {
    super(message);
  }
}

export function memoryExceeded(limitBytes: number): FatalError {
  return new FatalError("memory_exceeded", `the script needs more than lua.memoryLimitBytes (${limitBytes} bytes)`);
}

export function stackExceeded(): FatalError {
  return new FatalError("resource_limit_exceeded", "a value has too many entries for the Lua stack");
}
