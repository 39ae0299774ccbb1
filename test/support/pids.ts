import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";

/** A zombie is not alive: where no init reaps orphans, it may stay for good. */
export function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return false;
  }
}

/** Of a Pipeline and its instances. */
export function pidsOf(status): number[] {
  return [status.pid, ...status.pluginInstances.map(({ pid }) => pid)];
}

/** Stops a process, and gives the function that lets it go on. It goes on after the test in any case. */
export function freeze(pid: number) {
  process.kill(pid, "SIGSTOP");
  const thaw = () => void (isAlive(pid) && process.kill(pid, "SIGCONT"));
  onTestFinished(thaw);
  return thaw;
}
