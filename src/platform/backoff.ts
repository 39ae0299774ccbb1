export interface BackoffPolicy {
  readonly initialDelayMs: number;
  readonly maximumDelayMs: number;
}

/** A process that has run this long starts again from the initial delay. */
export const STABLE_RUN_MS = 60_000;

export function delayAfter(policy: BackoffPolicy, failures: number): number {
  const doublings = Math.min(Math.max(failures - 1, 0), 40);
  return Math.min(policy.initialDelayMs * 2 ** doublings, policy.maximumDelayMs);
}

/** Delays that double from the policy's initial one to its maximum. */
export class Backoff {
  private failures = 0;

  constructor(private readonly policy: BackoffPolicy) {}

  nextDelayMs(): number {
    return delayAfter(this.policy, ++this.failures);
  }

  reset(): void {
    this.failures = 0;
  }
}
