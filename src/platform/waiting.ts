/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

const timerDelay = (ms: number): number => Math.min(Math.max(ms, 0), MAX_TIMER_MS);

/** Resolves after `ms`, or as soon as `signal` aborts. It never rejects. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, timerDelay(ms));
    signal?.addEventListener("abort", finish);
  });
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve(), { once: true });
  });
}

/** Waits for `work` at most `ms`, and tells whether it finished. The work itself is not cancelled. */
export async function finishesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, timerDelay(ms), false)));
  try {
    return await Promise.race([work.then(() => true), deadline]);
  } finally {
    clearTimeout(timer);
  }
}

/** Lets tasks wait for a state to hold. Its owner calls `notify` after each change. */
export class Condition {
  private waiters: { holds: () => boolean; resolve: () => void }[] = [];

  until(holds: () => boolean): Promise<void> {
    return holds() ? Promise.resolve() : new Promise((resolve) => this.waiters.push({ holds, resolve }));
  }

  /** Gives up after `ms`, and tells whether the state holds. */
  async untilOrAfter(ms: number, holds: () => boolean): Promise<boolean> {
    let expired = false;
    if (
      await finishesWithin(
        ms,
        this.until(() => expired || holds()),
      )
    )
      return true;
    expired = true;
    this.notify();
    return false;
  }

  notify(): void {
    if (this.waiters.length === 0) return;
    this.waiters = this.waiters.filter(({ holds, resolve }) => {
      if (!holds()) return true;
      resolve();
      return false;
    });
  }
}
