import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileInstance, type BenchDocument } from "../support/documents.js";
import type { FlowName } from "./records.js";

export const PIPELINE_ID = "chaos";

/** What the updates vary. */
export interface Variant {
  /** Lua that is added to the end of each script. */
  readonly scriptEnds: Readonly<Record<FlowName, string>>;
  /** A change restarts that instance. */
  readonly sourceEnv: string;
  readonly sinkConfig: { readonly path: string; readonly sync: boolean };
  readonly window: number;
}

export const FIRST_VARIANT: Variant = {
  scriptEnds: { direct: "", windowed: "" },
  sourceEnv: "",
  sinkConfig: { path: "out.txt", sync: true },
  window: 100,
};

/** Two Flows that share a Sink: one on two channels, and one that holds its records until a timer fires. */
export function chaosDocument({ scriptEnds, sourceEnv, sinkConfig, window }: Variant): BenchDocument {
  const flow = (name: FlowName): object => {
    const script = readFileSync(new URL(`${name}.lua`, import.meta.url), "utf8") + scriptEnds[name];
    return { source: name, sinks: ["output"], process: { script }, maxPendingRecords: window };
  };
  return {
    specVersion: "1",
    id: PIPELINE_ID,
    pluginInstances: {
      direct: fileInstance({ source: { path: "direct.txt" } }),
      windowed: { ...fileInstance({ source: { path: "windowed.txt" } }), env: { VARIANT: sourceEnv } },
      output: fileInstance({ sink: sinkConfig }),
    },
    flows: { direct: { ...flow("direct"), parallelism: 1.5 / availableParallelism() }, windowed: flow("windowed") },
  };
}
