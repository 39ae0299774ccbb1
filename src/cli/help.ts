import { Option } from "commander";

/** The end of a command's help, for `addHelpText("after", ...)`. */
export function examples(...commands: string[]): string {
  return `\n${commands.length === 1 ? "Example" : "Examples"}:\n${commands.map((line) => `  ${line}`).join("\n")}`;
}

export function jsonOption(description = "print JSON in place of the table"): Option {
  return new Option("--json", description);
}
