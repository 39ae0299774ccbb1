import type { FailurePolicy } from "../../sdk/index.js";

/** As config.schema.json describes it. */
export interface FileConfig {
  readonly source?: {
    readonly path: string;
    readonly follow?: boolean;
    readonly startAt?: "beginning" | "end";
    readonly onError?: FailurePolicy["onError"];
  };
  readonly sink?: { readonly path: string; readonly sync?: boolean };
  readonly maxDeadLetterBytes?: number;
}
