import type { Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples } from "./help.js";
import type { DeleteOptions } from "./remote/saved-documents.js";

export function addDeleteCommand(program: Command): void {
  const command = program
    .command("delete")
    .summary("stop a Pipeline and remove its Document")
    .description("Lets a Pipeline finish the records that it has, stops it and removes its Document.")
    .argument("<id>", "the Document's id")
    .option("--purge", "also remove its instances' data: read positions and dead letters")
    .addHelpText("after", examples("tenon delete readings", "tenon delete readings --purge"))
    .action(async (id: string, options: DeleteOptions) => {
      await (await import("./remote/saved-documents.js")).deleteDocument(id, options);
    });
  withConnectionOptions(command);
}
