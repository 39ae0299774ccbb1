import type { Diagnostic } from "../protocol/pipeline-messages.js";

/** A diagnostic as the API streams it. */
export type ServedDiagnostic = Diagnostic & { readonly pipelineInstanceId: string; readonly sequence: string };

/** `input stderr`, `main/0 error`. */
export function originOf(diagnostic: Diagnostic): string {
  if ("pluginInstanceId" in diagnostic) return `${diagnostic.pluginInstanceId} ${diagnostic.stream}`;
  return `${diagnostic.flowId}/${diagnostic.channelIndex} ${diagnostic.stream.replace("lua-", "")}`;
}
