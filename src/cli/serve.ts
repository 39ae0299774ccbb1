import type { Command } from "commander";
import { examples } from "./help.js";

export function addServeCommand(program: Command): void {
  program
    .command("serve")
    .description("start the Runner, which keeps every saved Document running and serves the API")
    .option("--config <file>", "the Runner's configuration, in JSONC")
    .addHelpText("after", examples("tenon serve", "tenon serve --config /etc/tenon/runner.jsonc"))
    .action(async (options: { config?: string }) => {
      const { serve } = await import("./serve/daemon.js");
      await serve(options.config);
    });
}

/** Reads `tenon --config FILE` as `tenon serve --config FILE`. */
export function withImpliedServe(args: readonly string[]): string[] {
  return /^--config(=|$)/.test(args[0] ?? "") ? ["serve", ...args] : [...args];
}
