import type { Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples, jsonOption } from "./help.js";
import { wholeNumberFrom } from "./number-options.js";
import type { TapOptions } from "./remote/show-samples.js";

export function addTapCommand(program: Command): void {
  const command = program
    .command("tap")
    .summary("watch records go in and out of a Pipeline's scripts")
    .description("Shows a live sample of the records that enter and leave a Pipeline's scripts. It slows nothing.")
    .argument("<id>", "the Pipeline's id")
    .option("--flow <name>", "only this Flow")
    .option("-n, --count <records>", "stop after this many", wholeNumberFrom(1))
    .addOption(jsonOption("print one JSON object a line"))
    .addHelpText("after", examples("tenon tap readings", "tenon tap readings --flow main --count 10 --json"))
    .action(async (id: string, options: TapOptions) => {
      await (await import("./remote/show-samples.js")).showSamples(id, options);
    });
  withConnectionOptions(command);
}
