const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;

export interface StopSignals {
  /** Aborts at the first signal, which asks for a drain. */
  readonly drain: AbortSignal;
  /** Aborts at the second, which asks for the end at once. */
  readonly kill: AbortSignal;
}

export function catchStopSignals(): StopSignals {
  const [drain, kill] = [new AbortController(), new AbortController()];
  for (const name of SIGNALS) process.on(name, () => (drain.signal.aborted ? kill : drain).abort(name));
  return { drain: drain.signal, kill: kill.signal };
}
