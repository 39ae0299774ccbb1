import type { Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { scriptOption } from "./document-file.js";
import { examples } from "./help.js";
import { seconds } from "./number-options.js";
import type { ApplyOptions } from "./remote/apply-document.js";

export function addApplyCommand(program: Command): void {
  const command = program
    .command("apply")
    .summary("create or replace a Document, and wait until it runs")
    .description("Creates or replaces a Document, and waits until it is applied and its instances run.")
    .argument("<document>", "the Document's file")
    .addOption(scriptOption())
    .option("--if-match <version>", "replace only this version, as `tenon status ID` shows it")
    .option("--timeout <seconds>", "how long to wait", seconds, 90)
    .addHelpText("after", examples("tenon apply pipeline.jsonc --script main=main.lua"))
    .action(async (path: string, options: ApplyOptions) => {
      await (await import("./remote/apply-document.js")).applyDocument(path, options);
    });
  withConnectionOptions(command);
}
