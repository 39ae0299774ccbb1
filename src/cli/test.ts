import type { Command } from "commander";
import { pluginOption, scriptOption } from "./document-file.js";
import { examples } from "./help.js";
import type { TestOptions } from "./test/run-script-tests.js";

export function addTestCommand(program: Command): void {
  program
    .command("test")
    .summary("test a Flow's script, with no broker and no waiting")
    .description("Sends records through a Flow's script on a virtual clock, and compares its outputs and results.")
    .argument("[files...]", "test files, or folders to search for *.test.jsonc (default: this folder)")
    .addOption(scriptOption())
    .addOption(pluginOption())
    .option("--config <file>", "a Runner configuration, for its Lua engine and limits")
    .option("--only <text>", "run only the tests whose names contain this")
    .addHelpText("after", examples("tenon test", "tenon test pipeline.test.jsonc --script main=draft.lua"))
    .action(async (paths: string[], options: TestOptions) => {
      await (await import("./test/run-script-tests.js")).runScriptTests(paths, options);
    });
}
