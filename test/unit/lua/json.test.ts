import { isUtf8 } from "node:buffer";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CONTRACT, ENGINES, evaluate, startVm } from "../../support/lua.js";

const INVALID = "raises: json.decode input must be valid JSON";
const UNREPRESENTABLE = "raises: json.encode value is not representable as JSON";

/** A VM that decodes each line and encodes it again. It answers with the text, or with the error after `raises: `. */
async function roundTripper(engine) {
  const { send, outputs, emits } = await startVm(
    engine,
    `local out = registry:getBuilder("${CONTRACT}")
    function main(event)
      local ok, value = pcall(json.decode, event.payload.line)
      out:setLine(ok and json.encode(value) or "raises: " .. value)
      emit(out:build())
    end`,
  );
  return (text: string | Uint8Array) => {
    emits.length = 0;
    return send({ line: Buffer.from(text) })?.message ?? Buffer.from(outputs()[0].line).toString();
  };
}

describe.each(ENGINES)("json on %s", async (engine) => {
  const roundTrip = await roundTripper(engine);
  const wide = (text: string) => (engine === "wasm" ? text : expect.stringContaining("raises: an integer beyond 2^53"));

  test.each([
    '{"a":[],"b":{},"c":null,"d":[1,null,3]}',
    "[1549661409000,-9007199254740991,9007199254740992,0]",
    "[1.0,-0.0,0.1,100.0,0.000001,1e-7,1e21,1.7976931348623157e308,5e-324,70.70000000000002,123456789.125]",
    '["","\\u0000\\u001f\\b\\t\\n\\f\\r\\"\\\\/\x7f","é😀"]',
    '{"":1,"B":2,"a":3,"ab":4,"é":5,"\uff5e":6,"😀":7}',
    '{"__index":{"a":1},"__newindex":2}',
    JSON.stringify(Array.from({ length: 20_000 }, (_, index) => index)),
  ])("%.60s comes back unchanged", (text) => expect(roundTrip(text)).toBe(text));

  test.each([
    [' {\t"b" : 1 ,\r\n"a" : [ ] } ', '{"a":[],"b":1}'],
    ["[1e2,1E+2,25e-1,-0,1e-999]", "[100.0,100.0,2.5,0,0.0]"],
    ['"\\u00e9\\ud83d\\ude00\\/"', '"é😀/"'],
    ["1e20", "100000000000000000000.0"],
    ["9223372036854775807", wide("9223372036854775807")],
    ["-9223372036854775808", wide("-9223372036854775808")],
    ["9007199254740993", wide("9007199254740993")],
    ["9223372036854775808", "raises: json.decode integer must fit signed 64-bit"],
    ["1e999", "raises: json.decode number must be finite"],
    ['{"a":1,"\\u0061":null}', "raises: json.decode object field names must be unique"],
    [Buffer.from('"\xff"', "latin1"), "raises: json.decode input must be valid UTF-8"],
    [Buffer.from("[x\xc0\x80]", "latin1"), "raises: json.decode input must be valid UTF-8"],
  ])("%s gives %s", (text, expected) => expect(roundTrip(text)).toEqual(expected));

  const malformed = `01 - 1. .5 +1 1e 1.e1 1.2.3 0x1 NaN nul True [1,] [,] [1 [1} {"a"} {"a":1,} {a:1} 'a' "a "\\ "\\x" "\\u12" "\\ud800" 1,2 \uFEFF1`;
  test.each(["", " ", '"\n"', "1\0", ...malformed.split(" ")])("%j is not JSON", (text) =>
    expect(roundTrip(text)).toBe(INVALID),
  );

  test.each([
    ["json.decode(1)", "raises: json.decode input must be a string"],
    [
      "math.type(json.decode('1')), math.type(json.decode('1.0')), math.type(json.decode('1e0'))",
      "integer float float",
    ],
    ["type(json.null), json.decode('null') == json.null", "userdata true"],
    ["json.encode({}), json.encode(json.array()), json.encode({ [2] = 'b', [1] = 'a' })", '{} [] ["a","b"]'],
    ["(function() local t = json.decode('[1]') t[1] = nil return json.encode(t) end)()", "[]"],
    ["(function() local t = { 1 } return json.encode({ t, t }) end)()", "[[1],[1]]"],
    [
      "json.encode({ 1549661409000, 1700000000 * 1000 })",
      engine === "wasm" ? "[1549661409000,1700000000000]" : "[1549661409000,-807049216]",
    ],
    ["json.encode(1e10)", engine === "wasm" ? "10000000000.0" : "10000000000"],
    ["(function() local t = {} t.self = { t } return json.encode(t) end)()", UNREPRESENTABLE],
    ["(function() local t = json.array() t.key = 1 return json.encode(t) end)()", UNREPRESENTABLE],
    ...[
      "",
      "nil",
      "0/0",
      "math.huge",
      "'\\xff'",
      "{ ['\\xff'] = 1 }",
      "print",
      "out",
      "{ 1, nil, 3 }",
      "{ 1, nil, 3, a = 1 }",
      "{ [2] = 1 }",
      "{ 1, a = 2 }",
      "{ [true] = 1 }",
    ].map((value) => [`json.encode(${value})`, UNREPRESENTABLE]),
  ])("%s", async (expression, expected) => expect(await evaluate(engine, expression)).toBe(expected));

  const runs = { seed: 4, numRuns: engine === "wasm" ? 1500 : 300 };
  // JSON.stringify writes a large float like an integer, and one of those must fit 64 bits.
  const texts = fc
    .tuple(fc.jsonValue({ stringUnit: "binary" }), fc.constantFrom(0, 1))
    .map(([value, indent]) =>
      JSON.stringify(value, (_, part) => (Number.isInteger(part) ? part % 2 ** 53 : part), indent),
    );

  test("any JSON text comes back with the value that JSON.parse gives it", () => {
    const agrees = fc.property(texts, (text) => void expect(JSON.parse(roundTrip(text))).toEqual(JSON.parse(text)));
    fc.assert(agrees, runs);
  });

  test("a string is taken exactly if it is UTF-8", () => {
    const edges = fc.constantFrom(
      0x41,
      0x80,
      0x8f,
      0x90,
      0x9f,
      0xa0,
      0xbf,
      0xc1,
      0xc2,
      0xe0,
      0xed,
      0xef,
      0xf0,
      0xf4,
      0xf5,
      0xff,
    );
    const agrees = fc.property(fc.nat(9), fc.array(edges, { maxLength: 4 }), (padding, bytes) => {
      const text = Buffer.from([0x22, ...Buffer.alloc(padding, "x"), ...bytes, 0x22]);
      expect(roundTrip(text)).toBe(isUtf8(text) ? text.toString() : "raises: json.decode input must be valid UTF-8");
    });
    fc.assert(agrees, { ...runs, numRuns: 3 * runs.numRuns });
  });

  test("an object of any size can be looked into and changed", async () => {
    const { send } = await startVm(
      engine,
      `function main(event)
        local object = json.decode(event.payload.line)
        for n = 1, event.timestamp do assert(object["key" .. n] == n) object["new" .. n] = n end
        for n = 1, event.timestamp do assert(object["key" .. n] == object["new" .. n]) end
      end`,
    );
    for (let size = 0; size < 140; size++) {
      const object = Object.fromEntries(Array.from({ length: size }, (_, n) => [`key${n + 1}`, n + 1]));
      expect(send({ line: Buffer.from(JSON.stringify(object)) }, size)).toBeUndefined();
    }
  });

  test("a float is written with the digits that JavaScript chooses", () => {
    const decimals = fc.tuple(fc.maxSafeInteger(), fc.integer({ min: -20, max: 0 }), fc.integer({ min: 1, max: 16 }));
    const floats = fc.oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.double({ noNaN: true, min: 2 ** -8, max: 2 ** 53 }),
      decimals.map(([digits, exponent, count]) => Number(`${digits % 10 ** count}e${exponent}`)),
      decimals.map(([digits]) => ((digits % 100_000) / 10) * 1.8 + 32),
    );
    const agrees = fc.property(
      floats.filter((value) => !Number.isInteger(value)),
      (value) => {
        expect([roundTrip(value.toExponential()), roundTrip(String(value))]).toEqual([String(value), String(value)]);
      },
    );
    fc.assert(agrees, { ...runs, numRuns: 3 * runs.numRuns });
  });

  test("damaged text gives JSON.parse's value or a clean error", () => {
    const edits = fc.array(
      fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('",:[]{}\\0.e-')))),
      { minLength: 1, maxLength: 2 },
    );
    const agrees = fc.property(texts, edits, (text, changes) => {
      const bytes = Buffer.from(text);
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      const answer = roundTrip(bytes);
      const parse = (json: string) => JSON.parse(json, (_, value) => (value === 0 ? 0 : value));
      const oracle = () => parse(new TextDecoder("utf8", { fatal: true, ignoreBOM: true }).decode(bytes));
      if (!answer.startsWith("raises: ")) expect(parse(answer)).toEqual(oracle());
      else if (/valid (JSON|UTF-8)$/.test(answer) && !/\\ud/i.test(bytes.toString())) expect(oracle).toThrow();
      else expect(answer).toMatch(/^raises: (json\.decode|an integer beyond)/);
    });
    fc.assert(agrees, runs);
  });
});
