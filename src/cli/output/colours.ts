const CODES = {
  bold: [1, 22],
  dim: [2, 22],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  cyan: [36, 39],
} as const;

export type Colours = Readonly<Record<keyof typeof CODES, (text: string) => string>>;

/** Styles for text that goes to `stream`. They do nothing unless it is a terminal, and `NO_COLOR` is unset. */
export function coloursFor(stream: NodeJS.WriteStream): Colours {
  return palette(stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb");
}

function palette(enabled: boolean): Colours {
  const styles = Object.entries(CODES).map(([name, [on, off]]) => [
    name,
    (text: string) => (enabled && text !== "" ? `\x1b[${on}m${text}\x1b[${off}m` : text),
  ]);
  return Object.fromEntries(styles) as Colours;
}

export const NO_COLOURS = palette(false);

/** For standard output. */
export const colours = coloursFor(process.stdout);
