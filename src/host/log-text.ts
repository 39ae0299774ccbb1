const LEVEL_COLOURS: Record<string, number> = { trace: 90, debug: 90, info: 32, warn: 33, error: 31, fatal: 31 };
const GREY = 90;

interface Entry {
  readonly time: string;
  readonly level: string;
  readonly msg?: string;
  readonly [field: string]: unknown;
}

/** Turns a JSON log line into text for a person: `12:00:01 WARN  message  field=value`. */
export function readableLine(jsonLine: string, coloured: boolean): string {
  const { time, level, msg = "", ...fields } = JSON.parse(jsonLine) as Entry;
  const paint = (colour: number, text: string): string => (coloured ? `\x1b[${colour}m${text}\x1b[0m` : text);
  const details = Object.entries(fields).map(([name, value]) => `${name}=${fieldText(value)}`);
  const head = [
    paint(GREY, new Date(time).toTimeString().slice(0, 8)),
    paint(LEVEL_COLOURS[level] ?? GREY, level.toUpperCase().padEnd(5)),
    withoutControls(String(msg)),
  ].join(" ");
  return details.length === 0 ? `${head}\n` : `${head}  ${paint(GREY, withoutControls(details.join(" ")))}\n`;
}

function fieldText(value: unknown): string {
  return typeof value === "string" && /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value);
}

/** Names and plugin output are users' text, and must not drive the terminal or pass for a line of their own. */
function withoutControls(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => {
    if (control === "\t") return control;
    return control === "\n" ? "\n    " : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`;
  });
}
