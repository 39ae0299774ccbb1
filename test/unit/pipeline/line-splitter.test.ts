import { expect, test } from "vitest";
import { LineFilter } from "../../../src/pipeline/diagnostics/diagnostic-text.js";
import { LineSplitter } from "../../../src/pipeline/diagnostics/line-splitter.js";

function split(parts: (string | Buffer)[], unabridged = false) {
  const lines = [];
  const splitter = new LineSplitter(new LineFilter(unabridged), (line) => lines.push(line));
  for (const part of parts) splitter.write(Buffer.from(part));
  splitter.end();
  return lines;
}

test("joins lines that arrive in pieces, even inside a character", () => {
  const bytes = Buffer.from("é one\r\n\ntwo");
  const lines = split([...bytes].map((byte) => Buffer.from([byte])));
  expect(lines).toMatchObject([{ text: "é one", invalidUtf8: false }, { text: "" }, { text: "two" }]);
});

test("cuts a long line between characters, and goes on with the next line", () => {
  const lines = split(["x", "é".repeat(10_000), "é".repeat(10_000), "\nnext\n"]);
  expect(lines).toMatchObject([
    { text: `x${"é".repeat(8191)}`, truncated: true, invalidUtf8: false },
    { text: "next" },
  ]);
});

test("flags bytes that are not UTF-8, and keeps their replacements within the limit", () => {
  const [line] = split([Buffer.alloc(10_000, 0xff)]);
  expect(line).toMatchObject({ invalidUtf8: true, truncated: true });
  expect(Buffer.byteLength(line.text)).toBeLessThanOrEqual(16_384);
});

test("limits a flood, unless it is to be unabridged", () => {
  const flood = "line\n".repeat(50_000);
  expect(split([flood]).length).toBeLessThan(10_000);
  expect(split([flood], true)).toHaveLength(50_000);
});
