import { messageOf } from "../../platform/errors.js";
import type { ProcessEnding } from "./pipeline-process.js";

/** What becomes a Pipeline's `lastError`. */
export class PipelineFailure extends Error {
  override readonly name = "PipelineFailure";

  constructor(
    readonly code:
      | "resource_limits_apply_failed"
      | "runner.pipeline_spawn_failed"
      | "runner.pipeline_startup_timed_out"
      | "runner.pipeline_update_timed_out"
      | "runner.pipeline_exited"
      | "runner.pipeline_out_of_memory",
    message: string,
  ) {
    super(message);
  }
}

export function failureOf(error: unknown): PipelineFailure {
  if (error instanceof PipelineFailure) return error;
  return new PipelineFailure("runner.pipeline_spawn_failed", `cannot start the Pipeline: ${messageOf(error)}`);
}

export function limitsFailure(error: unknown): never {
  throw new PipelineFailure("resource_limits_apply_failed", messageOf(error));
}

export function startupTimedOut(ms: number): PipelineFailure {
  return new PipelineFailure(
    "runner.pipeline_startup_timed_out",
    `the Pipeline did not start within ${ms} ms. ` +
      "If the host is slow or the cpu limit is low, raise pipeline.startupTimeoutMs.",
  );
}

export function updateTimedOut(ms: number): PipelineFailure {
  return new PipelineFailure(
    "runner.pipeline_update_timed_out",
    `the update did not finish within ${ms} ms (pipeline.reconfigureTimeoutMs), ` +
      "so the Pipeline restarts with the latest Document that can run.",
  );
}

export function failureOfEnding(ending: ProcessEnding, memoryBytes: string | undefined): PipelineFailure {
  if (ending.outOfMemory) {
    return new PipelineFailure(
      "runner.pipeline_out_of_memory",
      memoryBytes === undefined
        ? "the Pipeline was killed because the host or the service ran out of memory."
        : `the Pipeline and its plugins needed more than their ${memoryBytes} bytes of memory and were killed. ` +
            "Raise resourceLimits.memoryBytes, or lower maxPendingRecords.",
    );
  }
  const code = ending.spawned ? "runner.pipeline_exited" : "runner.pipeline_spawn_failed";
  return new PipelineFailure(code, `the Pipeline process ${ending.description}`);
}
