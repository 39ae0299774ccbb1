export interface BackoffPolicy {
  readonly initialDelayMs: number;
  readonly maximumDelayMs: number;
}

/** A process that has run this long starts again from the initial delay. */
export const STABLE_RUN_MS = 60_000;

/** Delays that double from the policy's initial one to its maximum. */
export class Backoff {
  private failures = 0;

  constructor(private readonly policy: BackoffPolicy) {}

  nextDelayMs(): number {
    const doublings = Math.min(this.failures++, 40);
    return Math.min(this.policy.initialDelayMs * 2 ** doublings, this.policy.maximumDelayMs);
  }

  reset(): void {
    this.failures = 0;
  }
}
