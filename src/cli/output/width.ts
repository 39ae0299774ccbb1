// How many columns of a terminal a text takes.
import { stripVTControlCharacters } from "node:util";

const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{20000}-\u{3fffd}]/u;
const INVISIBLE = /[\p{Mn}\p{Me}\p{Cf}]/u;

function columnsOf(character: string): number {
  return INVISIBLE.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
}

export function widthOf(text: string): number {
  let width = 0;
  for (const character of stripVTControlCharacters(text)) width += columnsOf(character);
  return width;
}

/** Cuts a text to `width` columns, with an ellipsis. Its colour codes all stay, so that each still ends. */
export function clip(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let used = 0;
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[\d+m|./gsu, (piece) => {
    if (piece.startsWith("\x1b")) return piece;
    if (used >= width) return "";
    used += columnsOf(piece);
    return used < width ? piece : "…";
  });
}

/** Breaks a line at spaces, keeping its indentation. A word wider than `width` stays whole. */
export function wrap(line: string, width: number): string[] {
  if (widthOf(line) <= width) return [line];
  const margin = /^ */.exec(line)![0];
  const [first, ...words] = line.slice(margin.length).split(" ");
  const lines = [margin + first!];
  for (const word of words) {
    const longer = `${lines.at(-1)} ${word}`;
    if (widthOf(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(margin + word);
  }
  return lines;
}
