import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";

/** The size of this process's CPU affinity. From Node 22, `availableParallelism` would shrink it to a CPU quota. */
export function allowedCpuCount(): number {
  try {
    const allowed = /^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync("/proc/self/status", "latin1"))?.[1] ?? "";
    // The mask may name CPUs that could be plugged in but are not.
    const online = new Set(cpusIn(readFileSync("/sys/devices/system/cpu/online", "latin1")));
    return cpusIn(allowed).filter((cpu) => online.has(cpu)).length || availableParallelism();
  } catch {
    return availableParallelism();
  }
}

/** Reads a list such as `0-3,8`. */
function cpusIn(list: string): number[] {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index),
  );
}
