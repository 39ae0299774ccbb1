import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { canonicalJson } from "../../../src/document/json-node.js";
import { parseJsonc } from "../../../src/document/jsonc.js";

const parse = (text: string | Buffer) => parseJsonc(Buffer.from(text));
const SYNTAX = "tenon_document.json_syntax_invalid";

test("reads any JSON as JSON.parse does", () => {
  const property = fc.property(fc.json({ stringUnit: "grapheme" }), (text) => {
    const parsed = parse(text);
    expect(parsed.value).toEqual(JSON.parse(text));
    expect(JSON.parse(canonicalJson(parsed.root))).toEqual(JSON.parse(text));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("damaged JSON is read as JSON.parse reads it, or refused at a place in the text", () => {
  const damage = fc.constantFrom("", '"', "\\", "{", "]", ":", "-", "0", ".", "e", "\n", "\u0001", "\u00a0");
  const property = fc.property(fc.json(), fc.nat(), damage, (json, position, inserted) => {
    const at = position % json.length;
    const text = json.slice(0, at) + inserted + json.slice(at + 1);
    const { issues, value, leniencies } = parse(text);
    if (issues) expect(issues[0].line).toBeLessThanOrEqual(text.split("\n").length);
    else if (leniencies.trailingCommaOffset === undefined) expect(value).toEqual(JSON.parse(text));
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});

test("accepts comments, a byte order mark and trailing commas, and says that it did", () => {
  const parsed = parse('\uFEFF// one\r\n{ /* two */ "a": [1, 2,], }');
  expect(parsed.value).toEqual({ a: [1, 2] });
  expect(parsed.leniencies).toEqual({ byteOrderMark: true, hasComment: true, trailingCommaOffset: 30 });
  expect(parsed.positionOf("/a/1/absent")).toEqual({ line: 2, column: 22 });
  expect(parse('{"a": [1, []], "b": {}}').leniencies.trailingCommaOffset).toBeUndefined();
});

test("__proto__ is a key like any other", () => {
  const { value } = parse('{"__proto__": {"polluted": true}}');
  expect(Object.keys(value)).toEqual(["__proto__"]);
  expect(value.polluted).toBeUndefined();
});

test("reports each repeated key, at any depth and however escaped", () => {
  const code = "tenon_document.object_field_duplicate";
  expect(parse('{"a": [{"b": 1, "\\u0062": null}],\n "a": 0}').issues).toMatchObject([
    { code, path: "", line: 1, column: 17, message: expect.stringContaining('"b" appears twice') },
    { code, path: "", line: 2, column: 2 },
  ]);
});

test("allows 128 levels and 4 MiB, and no more", () => {
  const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(parse(nested(128)).issues).toBeUndefined();
  for (const depth of [129, 1_000_000])
    expect(parse(nested(depth)).issues).toMatchObject([{ code: SYNTAX, column: 129 }]);
  const ofSize = (bytes: number) => `"${"x".repeat(bytes - 2)}"`;
  expect(parse(ofSize(4 * 2 ** 20)).issues).toBeUndefined();
  expect(parse(ofSize(4 * 2 ** 20 + 1)).issues[0].message).toContain("4 MiB");
});

describe("a syntax error names its place and cause", () => {
  test.each([
    ["", 1, "empty"],
    ["{“id”: 1}", 2, "curly quotes"],
    ['{"id": "x”,\n}', 12, "curly quote"],
    ['{"script": "a\nb"}', 14, "raw line break"],
    ['{"script": "a\tb"}', 14, "raw tab; write \\t"],
    ['{"path": "C:\\data"}', 13, "write \\\\"],
    ['{"script": "print("hi")"}', 20, 'written as \\"'],
    ["{'id': 1}", 2, "double quotes"],
    ["{id: 1}", 2, "double quotes"],
    ['{"a": True}', 7, "lower case"],
    ['{"a": NaN}', 7, "write a number"],
    ['{"a": .5}', 7, "write 0.5"],
    ['{"a": 007}', 8, "no leading zero"],
    ['{"a": 64MiB}', 9, "unit"],
    ['{"a":\u00a01}', 6, "U+00A0"],
    ["# note\n{}", 1, '"//"'],
    ['{"a": 1 "b": 2}', 9, 'expected ","'],
    ['{"a": 1,, "b": 2}', 9, "field name"],
    ['{"a": [1', 9, "ends too early"],
    ["{} {}", 4, "follows the end"],
    ["{} /* never", 4, '"*/"'],
    ['{"a": "\\ud800"}', 7, "half of"],
  ])("%j", (text, column, cause) => {
    expect(parse(text).issues).toEqual([
      { code: SYNTAX, path: "", line: 1, column, message: expect.stringContaining(cause) },
    ]);
  });
});

test.each([
  ["UTF-16", Buffer.from("\uFEFF{}", "utf16le"), 1, 1],
  ["UTF-16", Buffer.from("{ }", "utf16le").swap16(), 1, 1],
  ["UTF-32", Buffer.from([0x7b, 0, 0, 0, 0x7d, 0, 0, 0]), 1, 1],
  ["Latin-1", Buffer.from('{\n "id": "caf\u00e9"}', "latin1"), 2, 12],
])("a file in %s is told so", (encoding, bytes, line, column) => {
  expect(parse(bytes).issues).toEqual([
    { code: "tenon_document.utf8_invalid", path: "", line, column, message: expect.stringContaining(encoding) },
  ]);
});
