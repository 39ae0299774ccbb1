import { safeLines } from "../../display/safe-text.js";

export { safe, safeLines, shellWord } from "../../display/safe-text.js";

export function printJson(value: unknown): void {
  console.log(safeLines(JSON.stringify(value, null, 2)));
}

/** Puts `margin` in front of each line. */
export function indent(text: string, margin = "  "): string {
  return text.replace(/^(?=.)/gm, margin);
}
