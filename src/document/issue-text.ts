import { LINE_BREAK, type Position } from "./findings.js";
import { visible } from "./wording.js";

const EXCERPT_WIDTH = 100;

/** `file:line:column: message`, then that line of `text` with a mark under the column. */
export function describeAt(file: string, text: string, { line, column }: Position, message: string): string {
  const heading = `${visible(file)}:${line}:${column}: ${visible(message)}`;
  const whole = text.split(LINE_BREAK, line)[line - 1] ?? "";
  if (whole.trim() === "") return heading;
  const start = whole.length > EXCERPT_WIDTH ? Math.max(column - 1 - EXCERPT_WIDTH / 2, 0) : 0;
  const end = start + EXCERPT_WIDTH;
  const before = (start > 0 ? "…" : "") + visible(whole.slice(start, column - 1));
  const after = visible(whole.slice(column - 1, end)) + (whole.length > end ? "…" : "");
  const indent = before.replace(/\p{M}/gu, "").replace(/[^\t]/gu, " ");
  return `${heading}\n    ${before}${after}\n    ${indent}^`;
}
