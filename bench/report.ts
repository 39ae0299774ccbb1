import type { Figure } from "./case.js";
import { percentile } from "./support/statistics.js";

/** A figure over all rounds. Its `value` is the median. */
export interface Summary extends Figure {
  readonly lowest: number;
  readonly highest: number;
}

export function summarise(figures: readonly Figure[]): Summary[] {
  const byLabel = new Map(figures.map((figure) => [figure.label, figure]));
  return [...byLabel.values()].map((figure) => {
    const values = figures.filter(({ label }) => label === figure.label).map(({ value }) => value);
    return { ...figure, value: percentile(values, 50), lowest: Math.min(...values), highest: Math.max(...values) };
  });
}

export function missesMust(summary: Summary): boolean {
  return summary.target?.must !== undefined && !reaches(summary, summary.target.must);
}

/** A Markdown table that also reads well in a terminal. */
export function formatReport(summaries: readonly Summary[]): string {
  const header = ["Figure", "Median", "Spread", "Must", "Aim", "Verdict"];
  const rows = summaries.map((summary) => {
    const { label, value, unit, lowest, highest, target } = summary;
    const sign = target?.better === "higher" ? "≥" : "≤";
    const bounds = [target?.must, target?.aim].map((bound) => (bound === undefined ? "" : `${sign} ${bound}`));
    return [label, `${digits(value)} ${unit}`, `${digits(lowest)} to ${digits(highest)}`, ...bounds, verdict(summary)];
  });
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column]!.length)));
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

function reaches({ value, target }: Summary, bound: number): boolean {
  return target?.better === "higher" ? value >= bound : value <= bound;
}

function verdict(summary: Summary): string {
  const { target } = summary;
  if (!target) return "";
  if (missesMust(summary)) return "MISSES THE MUST";
  if (target.aim !== undefined && reaches(summary, target.aim)) return "reaches the aim";
  return target.must === undefined ? "short of the aim" : "holds";
}

function digits(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}
