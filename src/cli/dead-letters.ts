import { Option, type Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples, jsonOption } from "./help.js";
import type { DeadLetterOptions } from "./remote/manage-dead-letters.js";

export function addDeadLettersCommand(program: Command): void {
  const command = program
    .command("dead-letters")
    .summary("list, replay or clear the records that failed")
    .description(
      "Lists the records that a Pipeline set aside because they failed, by cause; or replays or clears them.",
    )
    .argument("<id>", "the Pipeline's id")
    .option("--instance <name>", "only those of this instance")
    .addOption(new Option("--replay", "send them through again; each is removed once it succeeds").conflicts("clear"))
    .option("--clear", "remove them for good")
    .addOption(jsonOption("export every one, as a JSON object a line; or print the outcome as JSON"))
    .addHelpText(
      "after",
      examples(
        "tenon dead-letters readings",
        "tenon dead-letters readings --json > failed.jsonl",
        "tenon dead-letters readings --replay",
      ),
    )
    .action(async (id: string, options: DeadLetterOptions) => {
      await (await import("./remote/manage-dead-letters.js")).manageDeadLetters(id, options);
    });
  withConnectionOptions(command);
}
