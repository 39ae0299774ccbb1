import { execFileSync } from "node:child_process";
import type { TestPipeline } from "../shared-runner.js";

/** Every byte value, among them NUL, both line ends, and sequences that are not UTF-8. */
export const BINARY = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

/** 64 MiB in all: far more than a plugin may grow by while it is held back. */
export const FLOOD = { records: 2048, recordBytes: 32 * 1024, allowedGrowthMiB: 32 };

export const distinct = <Value>(values: Value[]) => [...new Set(values)].sort();

export function residentMiB(pid: number) {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;
}

/** Waits until records are pending and the Flow has stopped moving, and gives its counters. */
export function untilStalled(pipeline: TestPipeline) {
  let [previous, repeats] = ["", 0];
  return pipeline.untilFlow((flow) => {
    repeats = JSON.stringify(flow) === previous ? repeats + 1 : 0;
    previous = JSON.stringify(flow);
    return flow.pending > 0 && repeats >= 15;
  });
}
