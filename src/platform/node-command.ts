const MIB = 1024 * 1024;
/** Without the second flag Node 22 prints a warning, and Node 24 refuses to start with it. */
const JITLESS_FLAGS = parseInt(process.versions.node) <= 22 ? ["--jitless", "--no-expose-wasm"] : ["--jitless"];

/**
 * The start of the argv for a Node child: this very Node, with heaps that fit the Pipeline's `memoryBytes`.
 * Any V8 flag makes Node discard the code cache of its own modules, which costs half as much again at each start, so
 * a child without a limit gets none.
 */
export function nodeCommand(memoryBytes?: string): string[] {
  const command = [process.execPath, "--v8-pool-size=1"];
  if (process.execArgv.includes("--jitless")) command.push(...JITLESS_FLAGS);
  if (memoryBytes !== undefined) command.push(heapLimitFlag(memoryBytes), "--max-semi-space-size=1");
  return command;
}

/** V8 ignores cgroup limits, and would collect too late. */
export function heapLimitFlag(memoryBytes: string): string {
  const heapMib = Math.floor(Number(memoryBytes) / MIB / 2);
  return `--max-old-space-size=${Math.min(Math.max(heapMib, 24), 4096)}`;
}
