import type { Command } from "commander";
import { withConnectionOptions, type ConnectionOptions } from "./connection.js";
import { examples } from "./help.js";

export function addGetCommand(program: Command): void {
  const command = program
    .command("get")
    .summary("print a saved Document")
    .description("Prints a saved Document, byte for byte.")
    .argument("<id>", "the Document's id")
    .addHelpText("after", examples("tenon get readings > readings.jsonc"))
    .action(async (id: string, options: ConnectionOptions) => {
      await (await import("./remote/saved-documents.js")).printDocument(id, options);
    });
  withConnectionOptions(command);
}
