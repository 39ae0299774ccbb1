import { Argument, type Command } from "commander";
import { examples } from "./help.js";

const TEMPLATES = {
  file: "JSON lines from a file, filtered, reshaped and printed",
  mqtt: "readings from an MQTT broker, with alerts published back",
  webhook: "HTTP requests, checked and appended to a file",
  "host-metrics": "this machine's load, summed up once a minute",
};

export function addInitCommand(program: Command): void {
  const list = Object.entries(TEMPLATES).map(([name, description]) => `  ${name.padEnd(14)}${description}`);
  program
    .command("init")
    .summary("write a Document, its script and its test")
    .description("Writes a commented Document, its script and its test, ready to run. It overwrites nothing.")
    .addArgument(new Argument("[template]", "what to start from").choices(Object.keys(TEMPLATES)).default("file"))
    .option("--dir <folder>", "write into this folder, making it if need be", ".")
    .addHelpText("after", `\nTemplates:\n${list.join("\n")}`)
    .addHelpText("after", examples("tenon init", "tenon init mqtt --dir alerts"))
    .action(async (template: string, { dir }: { dir: string }) => {
      (await import("./init/write-template.js")).writeTemplate(template, dir);
    });
}
