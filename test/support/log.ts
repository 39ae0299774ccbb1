import { pino } from "pino";

/** A log that keeps its entries. */
export function recordingLog() {
  const entries: Record<string, unknown>[] = [];
  return { log: pino({ base: null }, { write: (line) => void entries.push(JSON.parse(line)) }), entries };
}
