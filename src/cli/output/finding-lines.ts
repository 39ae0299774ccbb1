import type { Finding } from "../../display/findings.js";
import { NO_COLOURS, type Colours } from "./colours.js";
import { indent, safe, safeLines } from "./text.js";

const STYLES = { error: "red", warning: "yellow", note: "dim" } as const;

/** `owner` names the Pipeline, where several are shown. */
export function findingLines(findings: readonly Finding[], colours: Colours = NO_COLOURS, owner?: string): string[] {
  return findings.flatMap(({ severity, title, detail, code, command }) => {
    const subject = owner === undefined ? "" : `${colours.bold(safe(owner))}: `;
    const heading = `${colours[STYLES[severity]](`${severity}:`)} ${subject}${safe(title)}`;
    return [
      code === undefined ? heading : `${heading} ${colours.dim(`(${safe(code)})`)}`,
      ...indent(safeLines(detail.trimEnd()).replaceAll("\t", "  ")).split("\n"),
      ...(command === undefined ? [] : [colours.dim(`  See: ${command}`)]),
    ];
  });
}
