import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkDocument } from "../../../src/document/check-document.js";
import { loadSyntaxChecker } from "../../../src/lua/syntax-check.js";
import { REPOSITORY } from "../../support/command.js";
import { DUMMY, instanceOf, oneFlow, STDOUT } from "../../support/documents.js";

const checkLua = await loadSyntaxChecker("wasm");
const SCHEMA = "tenon_document.schema_invalid";
const FLOW = { source: "input", sinks: ["output"], process: { script: "function main() end" } };

/** Stands for a JSON literal that a JavaScript value cannot hold. */
const raw = (literal: string) => `raw:${literal}`;

/** Checks a good Document after setting the values at some JSON pointers. */
function check(changes: Record<string, unknown> = {}) {
  const document = oneFlow("probe", instanceOf(DUMMY), FLOW.process.script, instanceOf(STDOUT));
  for (const [path, value] of Object.entries(changes)) {
    const segments = path.split("/").slice(1);
    const field = segments.pop()!;
    const parent = segments.reduce((object, key) => (object[key] ??= {}), document);
    Object.defineProperty(parent, field, { value, enumerable: true });
  }
  const text = JSON.stringify(document, null, 2).replace(/"raw:(.*?)"/g, "$1");
  return { text, ...checkDocument(Buffer.from(text), checkLua) };
}

const found = (changes) => check(changes).issues?.map(({ code, path }) => [code, path]);

test("fills in every default", () => {
  const { document } = check({ "/resourceLimits": {} });
  expect(document.flows.get("main")).toEqual({
    ...{ source: "input", sinks: ["output"], script: FLOW.process.script },
    ...{ maxPendingRecords: 100, maxRecordBytes: 262144, delivery: "at-least-once" },
  });
  expect(document.pluginInstances.get("input")).toMatchObject({
    env: new Map(),
    extraArgs: { args: [], position: "append" },
  });
  expect(document).not.toHaveProperty("resourceLimits");
});

test("a config keeps every digit of its numbers, and its key order does not matter", () => {
  const config = { z: [raw("18446744073709551617"), raw("0.10"), raw("1e999"), raw("-0")], a: null };
  expect(check({ "/pluginInstances/input/config": config }).document.pluginInstances.get("input").configJson).toBe(
    '{"a":null,"z":[18446744073709551617,0.10,1e999,-0]}',
  );
});

test.each([
  ["0.07", "1.0", { cpuHundredths: "7", memoryBytes: "1" }],
  ["25e-2", "1e9", { cpuHundredths: "25", memoryBytes: "1000000000" }],
  [
    "184467440737095.51",
    "18446744073709551615",
    { cpuHundredths: "18446744073709551", memoryBytes: "18446744073709551615" },
  ],
])("limits of %s cores and %s bytes are exact", (cpu, memoryBytes, limits) => {
  expect(
    check({ "/resourceLimits": { cpu: raw(cpu), memoryBytes: raw(memoryBytes) } }).document.resourceLimits,
  ).toEqual(limits);
});

describe("values", () => {
  const cases: [path: string, good: unknown[], bad: unknown[]][] = [
    ["/specVersion", ["1"], [1, "2", "1.0"]],
    [
      "/id",
      ["../a/%2F b ", "__proto__", "x".repeat(128), "é".repeat(64)],
      ["", "x".repeat(129), "a\n", "\u007f", "\u0085", 7],
    ],
    [
      "/pluginInstances/input/programName",
      ["a.b.c", "0.a-b.c.d"],
      ["a.b", "A.b.c", "a-.b.c", "a..c", "a.b.c\n", "a.b.c@1.0.0"],
    ],
    [
      "/pluginInstances/input/exactVersion",
      ["0.0.0", "1.2.3-rc.1.0a-", "99999999999999999999999.0.0"],
      ["1.2", "01.2.3", "v1.2.3", "^1.2.3", "1.2.3+build", "1.2.3-RC", "1.2.3-01"],
    ],
    ["/pluginInstances/input/config", [null, "text", [], 0], []],
    ["/pluginInstances/input/env", [{}, { "a b": "" }], [{ "": "x" }, { "a=b": "x" }, { "a\0": "x" }, []]],
    ["/pluginInstances/input/env/A", ["x=y"], ["\0", 1]],
    [
      "/pluginInstances/input/extraArgs",
      [{ args: [] }, { args: [""], position: "prepend" }],
      [{}, { args: [], at: 1 }],
    ],
    ["/flows/main/sinks", [["output", "input"]], [[], "output", ["output", "output"], ["__proto__", "__proto__"]]],
    ["/flows/main/process/script", [" "], ["", ["x = 1"]]],
    ["/flows/main/parallelism", [10, raw("1e-999"), raw("10.000")], [0, -1, 11, raw("10.00000000000000000001"), "1"]],
    [
      "/flows/main/maxPendingRecords",
      [1, 2147483646, raw("1e2")],
      [0, 1.5, raw("1.00000000000000000001"), raw("18446744073709551616")],
    ],
    ["/flows/main/maxRecordBytes", [1024, 2147483632], [1023, raw("1e999"), null]],
    ["/flows/main/delivery", ["at-most-once"], ["exactly-once"]],
    ["/resourceLimits/cpu", [0.01], [0, 0.001, 0.015, raw("184467440737095.52"), raw("0.25000000000000000001")]],
    ["/resourceLimits/memoryBytes", [1], [0, -1, 1.5, raw("18446744073709551616"), "64MiB"]],
  ];
  test.each(cases)("%s", (path, good, bad) => {
    for (const value of good) expect(found({ [path]: value }), JSON.stringify(value)).toBeUndefined();
    for (const value of bad) expect(found({ [path]: value }), JSON.stringify(value)).toEqual([[SCHEMA, path]]);
  });

  test.each([
    ["/flows/main/maxPendingRecords", "2147483647", "flow.pending_limit_invalid"],
    ["/flows/main/maxPendingRecords", "18446744073709551615", "flow.pending_limit_invalid"],
    ["/flows/main/maxRecordBytes", "2147483633", "flow.record_limit_invalid"],
  ])("%s of %s has a code of its own", (path, literal, code) => {
    expect(found({ [path]: raw(literal) })).toEqual([[code, path]]);
  });

  test("no object takes an unknown field", () => {
    const parents = ["", "/flows/main", "/flows/main/process", "/pluginInstances/input", "/resourceLimits"];
    const changes = Object.fromEntries(parents.map((parent) => [`${parent}/__proto__`, 1]));
    expect(found(changes)).toEqual(parents.map((parent) => [SCHEMA, parent]));
  });

  test("a misspelt field is shown at its key, with what was meant", () => {
    const { issues, text } = check({ "/flows/main/sinks": undefined, "/flows/main/sink": ["output"] });
    expect(issues.map(({ message }) => message)).toEqual([
      expect.stringMatching(/^missing field "sinks" in flows.main; add it/),
      'unknown field "sink"; did you mean "sinks"?',
    ]);
    expect(text.split("\n")[issues[1].line - 1].slice(issues[1].column - 1)).toMatch(/^"sink":/);
  });

  test("a flood of mistakes gives a bounded list", () => {
    const flows = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`f${index}`, {}]));
    expect(check({ "/flows": flows }).issues).toHaveLength(1000);
  });
});

describe("meaning", () => {
  test("reports all that it finds, by path and then code", () => {
    const long = "é".repeat(65);
    const changes = {
      "/id": long,
      [`/pluginInstances/${long}`]: instanceOf(DUMMY),
      "/flows": {
        [long]: { ...FLOW, source: "absent" },
        main: FLOW,
        "a/~": { ...FLOW, sinks: ["output", "outptu"], process: { script: "x =" } },
      },
    };
    expect(found(changes)).toEqual([
      ["process.lua_syntax_invalid", "/flows/a~1~0/process/script"],
      ["flow.sink_reference_invalid", "/flows/a~1~0/sinks/1"],
      ["flow.source_reused", "/flows/main/source"],
      ["identifier.too_long", `/flows/${long}`],
      ["flow.source_reference_invalid", `/flows/${long}/source`],
      ["identifier.too_long", "/id"],
      ["identifier.too_long", `/pluginInstances/${long}`],
      ["plugin_instance.unused", `/pluginInstances/${long}`],
    ]);
    expect(check(changes).issues[1].message).toContain('did you mean "output"?');
  });

  test("is not judged while a value is bad", () => {
    expect(found({ "/specVersion": "2", "/flows/main/source": "absent" })).toEqual([[SCHEMA, "/specVersion"]]);
  });

  test("names that objects inherit are ordinary names", () => {
    expect(found({ "/flows/main/sinks": ["output", "constructor"] })).toEqual([
      ["flow.sink_reference_invalid", "/flows/main/sinks/1"],
    ]);
    expect(
      found({ "/flows/main/sinks": ["output", "__proto__"], "/pluginInstances/__proto__": instanceOf(STDOUT) }),
    ).toBeUndefined();
  });

  test("a name that only looks the same is told apart", () => {
    const changes = { "/pluginInstances/caf\u00e9": instanceOf(STDOUT), "/flows/main/sinks": ["output", "cafe\u0301"] };
    expect(check(changes).issues[0].message).toContain("accents are encoded differently");
  });

  test("a Lua error quotes the compiler and the script's line, and points at that line in the Document", () => {
    const { issues, text } = check({ "/flows/main/process/script": 'local a = "\u0001"\r\n\nif a = 1 then end\n' });
    expect(issues[0].message).toMatch(/line 3 .*'then' expected near '='.*"if a = 1 then end"/);
    expect(text.split("\n")[issues[0].line - 1].slice(issues[0].column - 1)).toMatch(/^if a = 1/);
  });
});

test.each(["document", "runner", "manifest"])("the %s schema describes each field", (name) => {
  JSON.parse(readFileSync(`${REPOSITORY}schemas/${name}.schema.json`, "utf8"), (key, value) => {
    for (const [field, { description }] of key === "properties" ? Object.entries(value) : [])
      expect(description, field).toBeTruthy();
    return value;
  });
});
