const SHORTEST_WINDOW_MS = 1000;
const LONGEST_IDLE_MS = 10_000;

/**
 * Turns a growing count of CPU seconds into cores. The window is about a second while somebody
 * keeps asking, and about ten otherwise, so an unwatched Pipeline costs next to nothing.
 */
export class CpuRate {
  private older = { at: performance.now(), seconds: 0 };
  private newer = this.older;
  private readonly timer = setInterval(() => this.cores(), LONGEST_IDLE_MS).unref();

  /** `readSeconds` counts from zero at this moment, and gives undefined when it cannot tell. */
  constructor(private readonly readSeconds: () => number | undefined) {}

  cores(seconds: number | undefined = this.readSeconds()): number {
    if (seconds === undefined) return 0;
    const now = { at: performance.now(), seconds };
    if (now.at - this.newer.at >= SHORTEST_WINDOW_MS) [this.older, this.newer] = [this.newer, now];
    return coresOf(now.seconds - this.older.seconds, now.at - this.older.at);
  }

  stop(): void {
    clearInterval(this.timer);
  }
}

export function coresOf(cpuSeconds: number, elapsedMs: number): number {
  return Math.round((Math.max(cpuSeconds, 0) / Math.max(elapsedMs, 1)) * 1e6) / 1000;
}
