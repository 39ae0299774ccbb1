import { Option, type Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples, jsonOption } from "./help.js";
import { wholeNumberFrom } from "./number-options.js";
import type { LogsOptions } from "./remote/show-logs.js";

export function addLogsCommand(program: Command): void {
  const command = program
    .command("logs")
    .summary("show what a Pipeline's scripts and plugins print")
    .description("Shows a Pipeline's recent diagnostics: script errors, print, and what its plugins write.")
    .argument("<id>", "the Pipeline's id")
    .option("-f, --follow", "keep showing them as they come")
    .option("-n, --tail <count>", "how many recent ones to start with", wholeNumberFrom(0), 100)
    .addOption(new Option("--instance <name>", "only those of this instance").conflicts("flow"))
    .option("--flow <name>", "only those of this Flow's script")
    .addOption(jsonOption("print one JSON object a line"))
    .addHelpText("after", examples("tenon logs readings", "tenon logs readings -f --flow main"))
    .action(async (id: string, options: LogsOptions) => {
      await (await import("./remote/show-logs.js")).showLogs(id, options);
    });
  withConnectionOptions(command);
}
