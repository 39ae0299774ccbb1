import type { Command } from "commander";
import type { DoctorOptions } from "./doctor/examine-host.js";
import { examples, jsonOption } from "./help.js";

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .summary("check that this host is fit to run Tenon")
    .description(
      "Says whether the Runner's configuration is valid, its socket answers, its state can be written and limits " +
        "can be enforced, with the mend for each no. Changes nothing, and exits 1 if any answer is no.",
    )
    .option("--config <file>", "the Runner's configuration (default: the installed service's, if there is one)")
    .option("--socket <path>", "the Runner's socket (default: $TENON_SOCKET, then the configuration's)")
    .addOption(jsonOption())
    .addHelpText("after", examples("tenon doctor", "tenon doctor --config runner.jsonc --json"))
    .action(async (options: DoctorOptions) => {
      await (await import("./doctor/examine-host.js")).examineHost(options);
    });
}
