import type { SdkConfig } from "../protocol/plugin-messages.js";
import type { DeadLetterStore } from "./dead-letters/dead-letter-store.js";
import type { PluginContext } from "./plugin.js";
import type { Reporter } from "./reporter.js";

/** What a plugin process's Source and Sink share. */
export interface PluginRuntime<Config = unknown> {
  readonly sdk: SdkConfig;
  readonly config: Config;
  readonly configJson: string;
  readonly reporter: Reporter;
  readonly deadLetters: DeadLetterStore;
}

export function pluginContext<Config>(
  { sdk, config, configJson, reporter }: PluginRuntime<Config>,
  side: "source" | "sink",
): PluginContext<Config> {
  const { pipelineId, instanceId, dataDirectory, workingDirectory, retryBackoff } = sdk;
  return {
    config,
    configJson,
    pipelineId,
    instanceId,
    dataDirectory,
    workingDirectory,
    retryBackoff,
    reportProblem: (problem) => reporter.setProblem(side, problem),
    warn: (code, message) => reporter.setWarning(code, message),
    countDropped: (count) => reporter.countDropped(count),
  };
}
