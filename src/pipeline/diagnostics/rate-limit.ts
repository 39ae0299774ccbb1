/** A token bucket that counts what it refuses. It needs no timer. */
export class RateLimit {
  private tokens: number;
  private refilledAt = performance.now();
  private refused = 0;

  constructor(
    private readonly perSecond: number,
    private readonly burst: number,
  ) {
    this.tokens = burst;
  }

  allows(cost = 1): boolean {
    if (this.tokens < cost) {
      const now = performance.now();
      this.tokens = Math.min(this.burst, this.tokens + ((now - this.refilledAt) / 1000) * this.perSecond);
      this.refilledAt = now;
    }
    if (this.tokens < cost) {
      this.refused++;
      return false;
    }
    this.tokens -= cost;
    return true;
  }

  /** How many were refused since the last call, if any were. */
  takeRefused(): number | undefined {
    const { refused } = this;
    this.refused = 0;
    return refused === 0 ? undefined : refused;
  }
}
