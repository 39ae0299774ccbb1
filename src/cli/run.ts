import type { Command } from "commander";
import { pluginOption, scriptOption } from "./document-file.js";
import { examples } from "./help.js";
import type { RunOptions } from "./run/foreground.js";

const EXIT_STATUSES = `
Exit status:
  0  done, or stopped by a signal
  1  the Document cannot run, or --exit-when-done could not finish
  2  bad usage
  3  done, with dead letters`;

export function addRunCommand(program: Command): void {
  program
    .command("run")
    .description("run one Document in the foreground, without a daemon")
    .argument("<document>", "the Document's file")
    .option("--config <file>", "a Runner configuration, for its Lua and time limits")
    .option("--state-dir <dir>", "keep positions and dead letters here (default: a temporary folder)")
    .addOption(pluginOption())
    .addOption(scriptOption())
    .option("--watch", "apply the Document and its scripts again when they change")
    .option("--exit-when-done", "end once every Source has ended and every record has its result")
    .addHelpText("after", EXIT_STATUSES)
    .addHelpText(
      "after",
      examples("tenon run sensors.jsonc --script main=sensors.lua --watch", "tenon run import.jsonc --exit-when-done"),
    )
    .action(async (path: string, options: RunOptions) => {
      const { runInForeground } = await import("./run/foreground.js");
      process.exitCode = await runInForeground(path, options);
    });
}
