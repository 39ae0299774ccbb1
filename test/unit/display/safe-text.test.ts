import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commandFor, safe } from "../../../src/display/safe-text.js";

test("safe text has no control character, and JSON means the same after it", () => {
  const tricky = fc.string({ unit: fc.constantFrom(...'a"\\\n\r\u001b\u007f\u009b\u202e\u2066é😀') });
  fc.assert(
    fc.property(tricky, (text) => {
      expect(safe(text)).not.toMatch(/[\p{Cc}\u202e\u2066]/u);
      expect(JSON.parse(safe(JSON.stringify(text)))).toBe(text);
    }),
    { seed: 8 },
  );
});

test("a suggested command gives the shell the id as one word, never as an option", () => {
  const ids = ["plain", "a b", "$(id)", "`id`", "it's", 'a"b\\c', "*", "~", "é", "x\u202e'\\y"];
  const script = `tenon() { printf '%s\\n' "$2"; }\n${ids.map((id) => commandFor("logs", id)).join("\n")}`;
  expect(execFileSync("bash", ["-c", script], { encoding: "utf8" })).toBe(`${ids.join("\n")}\n`);
  expect(commandFor("logs", "--help", "-f")).toBe("tenon logs -f -- --help");
});
