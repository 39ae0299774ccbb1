import { Option, type Command } from "commander";
import type { ConnectionOptions } from "../client/endpoint.js";
import type { RunnerClient } from "../client/runner-client.js";

export type { ConnectionOptions };

/** Adds the options that say where the Runner is. */
export function withConnectionOptions(command: Command): Command {
  const options = [
    new Option("--socket <path>", "its socket (default: $TENON_SOCKET, then the usual places)").conflicts("url"),
    new Option("--url <address>", "its TCP port, such as https://gateway:8443"),
    new Option("--token-file <file>", "with --url: the file that holds the bearer token"),
    new Option("--ca-file <file>", "with --url: the authority of its certificate"),
    new Option("--cert-file <file>", "with --url: a client certificate"),
    new Option("--key-file <file>", "with --url: that certificate's private key"),
  ];
  for (const option of options) command.addOption(option.helpGroup("Finding the Runner:"));
  return command;
}

export async function connect(options: ConnectionOptions): Promise<RunnerClient> {
  const [{ findEndpoint }, { RunnerClient }, { usualSocketPaths }] = await Promise.all([
    import("../client/endpoint.js"),
    import("../client/runner-client.js"),
    import("../host/default-paths.js"),
  ]);
  return new RunnerClient(await findEndpoint(options, usualSocketPaths()));
}
