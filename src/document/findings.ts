import type { DocumentIssue } from "./document.js";
import { compareText } from "./json-node.js";

/** More than anybody reads, and a bound on the size of a reply. */
export const MAX_ISSUES = 1000;

/** An issue whose place is still an offset into the text. */
export interface Finding extends Omit<DocumentIssue, "line" | "column"> {
  readonly offset: number;
}

/** Both count from 1. */
export interface Position {
  readonly line: number;
  readonly column: number;
}

export const LINE_BREAK = /\r\n|\r|\n/g;

/** Gives the function that finds the line and column of an offset into `text`. */
export function positionsIn(text: string): (offset: number) => Position {
  const starts = [0];
  for (const match of text.matchAll(LINE_BREAK)) starts.push(match.index + match[0].length);
  return (offset) => {
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (starts[middle]! <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, column: offset - starts[low]! + 1 };
  };
}

/** Orders findings by path, then code, and gives each its line and column. */
export function toIssues(text: string, findings: readonly Finding[]): DocumentIssue[] {
  const positionAt = positionsIn(text);
  return findings
    .toSorted((a, b) => compareText(a.path, b.path) || compareText(a.code, b.code) || a.offset - b.offset)
    .slice(0, MAX_ISSUES)
    .map(({ offset, ...issue }) => ({ ...issue, ...positionAt(offset) }));
}
