import { colours } from "./colours.js";
import { widthOf } from "./width.js";

/** A heading, of a column that is aligned left unless it says otherwise. */
export type Column = string | { readonly right: string };

/** The lines of a table. Cells may be coloured, so users' text in them must have passed through `safe`. */
export function tableLines(columns: readonly Column[], rows: readonly (readonly string[])[]): string[] {
  const headings = columns.map((column) => colours.dim(typeof column === "string" ? column : column.right));
  const all = [headings, ...rows];
  const widths = columns.map((_, index) => all.reduce((most, row) => Math.max(most, widthOf(row[index] ?? "")), 0));
  return all.map((row) =>
    row
      .map((cell, index) => {
        const padding = " ".repeat(widths[index]! - widthOf(cell));
        return typeof columns[index] === "string" ? cell + padding : padding + cell;
      })
      .join("  ")
      .trimEnd(),
  );
}

export function printTable(columns: readonly Column[], rows: readonly (readonly string[])[]): void {
  console.log(tableLines(columns, rows).join("\n"));
}
