import type { Command } from "commander";
import { withConnectionOptions } from "./connection.js";
import { examples } from "./help.js";
import { seconds } from "./number-options.js";
import type { TopOptions } from "./remote/watch-status.js";

export function addTopCommand(program: Command): void {
  const command = program
    .command("top")
    .summary("watch every Pipeline, live")
    .description("Shows the status of every Pipeline, live. Arrows select, Enter opens, Esc goes back, q quits.")
    .option("--interval <seconds>", "the time between readings", seconds, 1)
    .addHelpText("after", examples("tenon top", "tenon top --url https://gateway:8443 --token-file read.token"))
    .action(async (options: TopOptions) => {
      await (await import("./remote/watch-status.js")).watchStatus(options);
    });
  withConnectionOptions(command);
}
