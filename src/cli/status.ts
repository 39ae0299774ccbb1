import type { Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples, jsonOption } from "./help.js";
import type { StatusOptions } from "./remote/show-status.js";

export function addStatusCommand(program: Command): void {
  const command = program
    .command("status")
    .summary("show what runs, what is stuck and why")
    .description("Shows each Pipeline's state, rates, use against its limits and warnings, with trouble first.")
    .argument("[id]", "one Pipeline, with its Flows and instances")
    .addOption(jsonOption())
    .addHelpText("after", examples("tenon status", "tenon status readings --json"))
    .action(async (id: string | undefined, options: StatusOptions) => {
      await (await import("./remote/show-status.js")).showStatus(id, options);
    });
  withConnectionOptions(command);
}
