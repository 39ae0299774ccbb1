import type { Command } from "commander";
import { pluginOption, scriptOption } from "./document-file.js";
import { examples, jsonOption } from "./help.js";
import type { ValidateOptions } from "./validate-documents.js";

export function addValidateCommand(program: Command): void {
  program
    .command("validate")
    .summary("check Documents without running them")
    .description("Makes the Save and Apply checks, and runs each script's top level. It starts no plugin.")
    .argument("<document...>", "the Documents' files")
    .addOption(scriptOption())
    .addOption(pluginOption())
    .option("--config <file>", "a Runner configuration, which is checked too, and gives the Lua engine and limits")
    .addOption(jsonOption("print each file's issues as JSON"))
    .addHelpText("after", examples("tenon validate readings.jsonc --script main=readings.lua"))
    .action(async (paths: string[], options: ValidateOptions) => {
      const { validateDocuments } = await import("./validate-documents.js");
      if (!(await validateDocuments(paths, options))) process.exitCode = 1;
    });
}
