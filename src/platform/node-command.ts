const MIB = 1024 * 1024;

/** The start of the argv for a Node child: this very Node, with heaps that fit the Pipeline's `memoryBytes`. */
export function nodeCommand(memoryBytes?: string): string[] {
  // Records live in reused buffers, so a small young generation costs no speed and keeps memory flat after a burst.
  const command = [process.execPath, "--max-semi-space-size=1", "--v8-pool-size=1"];
  if (process.execArgv.includes("--jitless")) command.push("--jitless", "--no-expose-wasm");
  if (memoryBytes !== undefined) command.push(heapLimitFlag(memoryBytes));
  return command;
}

/** V8 ignores cgroup limits, and would collect too late. */
export function heapLimitFlag(memoryBytes: string): string {
  const heapMib = Math.floor(Number(memoryBytes) / MIB / 2);
  return `--max-old-space-size=${Math.min(Math.max(heapMib, 24), 4096)}`;
}
