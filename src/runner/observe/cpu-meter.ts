import { coresOf } from "../../host/cpu-rate.js";

const SHORTEST_WINDOW_MS = 1000;

/** Turns a process's CPU seconds into cores, averaged since an earlier reading. It needs no timer. */
export class CpuMeter {
  private cpuSeconds = 0;
  private cores = 0;
  private hasWindow = false;

  /** `readAt` is when the process started, on the monotonic clock. */
  constructor(private readAt: number) {}

  read(cpuSeconds: number, now = performance.now()): number {
    const elapsedMs = now - this.readAt;
    // Readings that come close together would measure noise, so they share a window.
    if (elapsedMs < SHORTEST_WINDOW_MS && this.hasWindow) return this.cores;
    this.cores = coresOf(cpuSeconds - this.cpuSeconds, elapsedMs);
    this.cpuSeconds = cpuSeconds;
    this.readAt = now;
    this.hasWindow = true;
    return this.cores;
  }
}
