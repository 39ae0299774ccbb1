import { fromBinary, ScalarType, toJson, type DescField, type DescMessage } from "@bufbuild/protobuf";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CONTRACT, encodePayload, ENGINES, evaluate, PAYLOAD, runMain, startVm } from "../../support/lua.js";

const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const all = (content: string) => Buffer.concat([Buffer.from([0x12, hex(content).length]), hex(content)]);

describe.each(ENGINES)("payload views on %s", (engine) => {
  const show = (expression: string, fields) =>
    evaluate(engine, `(function(all) return ${expression} end)(event.payload.all)`, fields);

  test("unset fields are their defaults, or nil where they have presence", async () => {
    expect(JSON.parse(await show("json.encode(all)", { all: {} }))).toEqual({
      ...{ aDouble: 0, aFloat: 0, aInt64: 0, aUint64: "0", aInt32: 0, aFixed64: "0", aFixed32: 0, aBool: false },
      ...{ deviceId: "", aBytes: "", aUint32: 0, colour: "COLOUR_UNSPECIFIED", aSfixed32: 0, aSfixed64: 0, aSint32: 0 },
      ...{ aSint64: 0, alias: "", numbers: [], readings: [], tags: [], colours: [], parts: [] },
      ...{ counts: {}, partsById: {}, coloursByFlag: {}, blobs: {} },
    });
  });

  const fields = {
    all: {
      aFloat: 2,
      aUint64: 2n ** 64n - 1n,
      maybe: 0,
      tags: ["a", "b"],
      counts: { x: 1 },
      partsById: { 7: { name: "p" } },
    },
  };
  test.each([
    ["all.aFloat, all.aUint64, type(all.aUint64), all.maybe, all.part", "2.0 18446744073709551615 string 0 nil"],
    [
      "type(all), #all, #all.tags, all.tags[2], all.tags[3], table.concat(all.tags), table.unpack(all.tags)",
      "table 0 2 b nil ab a b",
    ],
    ["next(all.counts, 'x'), next(all.numbers), next(all.counts)", "nil nil x 1"],
    ["all.partsById[7].name, all.__index, all.tags.__newindex", "p nil nil"],
    [
      "(function() local seen = '' for n, tag in ipairs(all.tags) do seen = seen .. n .. tag end return seen end)()",
      "1a2b",
    ],
    [
      "(function() local seen = '' for n, tag in pairs(all.tags) do seen = seen .. n .. tag end return seen end)()",
      "1a2b",
    ],
  ])("%s", async (expression, expected) => expect(await show(expression, fields)).toBe(expected));

  test.each([
    ["fields come in any order", "4a0161 2801 4001", "all.aInt32, all.aBool, all.deviceId", "1 true a"],
    ["the parts of an empty message merge", "9a0103 0a0161 9a0100", "all.part.name", "a"],
    ["a later scalar wins", "2801 2802", "all.aInt32", "2"],
    ["the parts of a message merge", "9a0103 0a0161 9a0102 1002", "all.part.name, all.part.size", "a 1"],
    ["the last member of a oneof wins", "820200 f20101 61 f80105", "all.piece, all.word, all.count", "nil nil 5"],
    ["packed and single elements mix", "c00202 c20202 0406", "json.encode(all.numbers)", "[1,2,3]"],
    ["a map entry may lack its key and value", "9a0300 920300", "all.partsById[0].size, all.counts['']", "0 0"],
    ["unknown fields are skipped", "f80601 fa060100 fb060801fc06 2803", "all.aInt32", "3"],
  ])("%s", async (_, content, expression, expected) => expect(await show(expression, all(content))).toBe(expected));

  test.each([
    [all("7009"), "at Everything.colour: its enum has no symbol with the number 9"],
    [all("4a01ff"), "at Everything.device_id: a string is not valid UTF-8"],
    [all("4801"), "at Everything.device_id: the wire type is wrong"],
    [hex("0a05 61"), "at SourceRecordPayload.line: a value is cut off"],
    [hex("00"), "a field number is out of range"],
    [
      encodePayload({ all: { part: Array.from({ length: 99 }).reduce((inner) => ({ inner }), {}) } }),
      "nested deeper than 100",
    ],
  ])("a damaged payload fails decoding, and the VM goes on (%#)", async (bytes, cause) => {
    const { send, prints } = await startVm(engine, "local n = 0 function main() n = n + 1 print(n) end");
    send();
    expect(send(bytes)).toEqual({
      phase: "decode",
      code: "process.payload_decode_failed",
      message: expect.stringContaining(cause),
    });
    send();
    expect(prints).toEqual(["1", "2"]);
  });

  test("an integer beyond 2^53 is exact on wasm, and fails decoding on fengari", async () => {
    const answer = await show("all.aInt64", { all: { aInt64: 2n ** 53n + 1n } });
    expect(answer).toMatch(
      engine === "wasm" ? /^9007199254740993$/ : /payload_decode_failed.*a_int64: an integer beyond 2\^53/,
    );
  });

  test("a record larger than the scratch room goes through whole", async () => {
    const line = Buffer.from(Array.from({ length: 200_000 }, (_, at) => at % 251));
    const { outputs } = await runMain(engine, "out:setLine(event.payload.line) emit(out:build())", {
      payload: { line },
    });
    expect(line.equals(outputs()[0].line)).toBe(true);
  });
});

describe.each(ENGINES)("builders on %s", (engine) => {
  async function built(body: string) {
    const { failure, outputs } = await runMain(engine, `local all = out:getAllBuilder() ${body} emit(out:build())`);
    return failure?.message ?? outputs().map((output) => toJson(PAYLOAD, output).all);
  }

  test.each([
    [
      "all:setAInt32(0) all:setMaybe(0) all:setADouble(21) all:setRenamed('r')",
      [{ maybe: 0, aDouble: 21, alias: "r" }],
    ],
    [
      "all:setWord('w') all:getPieceBuilder():setSize(1) emit(out:build()) all:setCount(0)",
      [{ piece: { size: 1 } }, { count: 0 }],
    ],
    ["all:getPartBuilder():setName('a') all:getPartBuilder():setSize(2)", [{ part: { name: "a", size: 2 } }]],
    [
      "all:addTags('a') local first = out:build() all:addTags('b') emit(first)",
      [{ tags: ["a"] }, { tags: ["a", "b"] }],
    ],
    [
      "all:putCounts('a', 1) all:putCounts('a', 2) all:putPartsById(1):setSize(1) all:putPartsById(1)",
      [{ counts: { a: 2 }, partsById: { 1: {} } }],
    ],
    [
      "all:addTags('a') all:putCounts('a', 1) all:getPartBuilder() all:clearTags() all:clearCounts() all:clearPart()",
      [{}],
    ],
    ["all:setABool(true) out:clear() all:setAInt32(1)", [undefined]],
  ])("%s", async (body, expected) => expect(await built(body)).toEqual(expected));

  test.each([
    [
      "all:setAInt32(2147483648)",
      "the value of setAInt32 must be an integer from -2147483648 to 2147483647, and this integer is not",
    ],
    ["all:setAUint32(-1)", "must be an integer from 0 to 4294967295"],
    ["all:setAInt64(1.0)", "must be an integer, and this float is not"],
    ...["1", "'01'", "'-1'", "'18446744073709551616'"].map((value) => [
      `all:setAUint64(${value})`,
      "must be a decimal string",
    ]),
    ["all:setADouble(0/0)", "must be a finite number"],
    ["all:setAFloat(1e39)", "within the range of a 32-bit float"],
    ["all:setABool(nil)", "must be a boolean, and this nil is not"],
    ["all:setDeviceId('\\xff')", "must be a string of valid UTF-8"],
    ["all:setABytes(1)", "must be a string, and this integer is not"],
    ["all:addColours(1)", 'must be one of "COLOUR_UNSPECIFIED", "RED", "INFRARED"'],
    ["all:putCounts(1, 1)", "the key of putCounts must be a string"],
    ["all:setWord()", "wrong number of arguments; call builder:setWord(value)"],
    ["all:clearWord(1)", "wrong number of arguments; call builder:clearWord()"],
    ["all.setWord('w')", "call setWord on its own builder, with a colon"],
    ["out.build(all)", "call build on its own builder"],
    [
      "all:getPartBuilder():build()",
      'the builder of Part has no method "build"; it has setName, clearName, setSize, clearSize, getInnerBuilder, clearInner',
    ],
    ["local part = all:getPartBuilder() for _ = 1, 200 do part = part:getInnerBuilder() end", "nested deeper than 100"],
  ])("%s is refused", async (body, cause) => expect(await built(body)).toContain(cause));
});

/** Lua that copies a view into a builder, field by field, in a function `copy[TypeName]` for each type. */
function copyFunctions(type: DescMessage, done = new Set<DescMessage>()): string {
  if (done.has(type)) return "";
  done.add(type);
  const statements = type.fields.map((field) => {
    const name = field.name.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
    const [from, copy] = [`from.${field.jsonName}`, field.message && `copy.${field.message.name}`];
    if (field.fieldKind === "map") {
      return `for k, v in pairs(${from}) do ${copy ? `${copy}(v, to:put${name}(k))` : `to:put${name}(k, v)`} end`;
    }
    if (field.fieldKind === "list") {
      return `for _, v in ipairs(${from}) do ${copy ? `${copy}(v, to:add${name}Builder())` : `to:add${name}(v)`} end`;
    }
    return `if ${from} ~= nil then ${copy ? `${copy}(${from}, to:get${name}Builder())` : `to:set${name}(${from})`} end`;
  });
  const nested = type.fields.map(({ message }) => (message ? copyFunctions(message, done) : ""));
  return `function copy.${type.name}(from, to)\n${statements.join("\n")}\nend\n${nested.join("")}`;
}

function arbitraryMessage(type: DescMessage, integerBits: bigint, depth = 0): fc.Arbitrary<object> {
  const finite = { noNaN: true, noDefaultInfinity: true };
  function scalar(kind: ScalarType): fc.Arbitrary<unknown> {
    const name = ScalarType[kind];
    if (/^(UINT|FIXED)64/.test(name)) return fc.bigInt(0n, 2n ** 64n - 1n);
    if (name.endsWith("64")) return fc.bigInt(-(2n ** integerBits), 2n ** integerBits - 1n);
    if (name.endsWith("32"))
      return /^(UINT|FIXED)/.test(name) ? fc.integer({ min: 0, max: 2 ** 32 - 1 }) : fc.integer();
    const others = { DOUBLE: fc.double(finite), FLOAT: fc.float(finite), BOOL: fc.boolean(), BYTES: fc.uint8Array() };
    return others[name] ?? fc.string({ unit: "grapheme" });
  }
  function value(field: DescField): fc.Arbitrary<unknown> {
    if (field.message) return depth < 3 ? arbitraryMessage(field.message, integerBits, depth + 1) : fc.constant({});
    return field.enum ? fc.constantFrom(...field.enum.values.map(({ number }) => number)) : scalar(field.scalar!);
  }
  const members = type.members.map((member) => {
    if (member.kind === "oneof") {
      return fc.oneof(
        ...member.fields.map((field) => fc.record({ case: fc.constant(field.localName), value: value(field) })),
      );
    }
    if (member.fieldKind === "list") return fc.array(value(member), { maxLength: 4 });
    if (member.fieldKind === "map")
      return fc.dictionary(scalar(member.mapKey).map(String), value(member), { maxKeys: 3 });
    return value(member);
  });
  return fc.record(Object.fromEntries(type.members.map(({ localName }, at) => [localName, members[at]])), {
    requiredKeys: [],
  });
}

describe.each(ENGINES)("the codecs on %s, against @bufbuild/protobuf", async (engine) => {
  const { vm, send, emits } = await startVm(
    engine,
    `local copy = {}\n${copyFunctions(PAYLOAD)}
    function main(event)
      local out = registry:getBuilder("${CONTRACT}")
      copy.SinkRecordPayload(event.payload, out)
      emit(out:build())
    end`,
  );
  const read = (bytes: Uint8Array) => fromBinary(PAYLOAD, new Uint8Array(bytes), { readUnknownFields: false });
  const anyFields = arbitraryMessage(PAYLOAD, engine === "wasm" ? 63n : 53n);
  // The wasm engine has shortcuts for payloads that hold only the usual types.
  const usual = ["aDouble", "aInt64", "aInt32", "aBool", "deviceId", "aBytes", "aUint32", "maybe", "renamed"];
  const usualFields = anyFields.map(({ line, all = {} }) => ({
    line,
    all: Object.fromEntries(usual.map((name) => [name, all[name]])),
  }));
  const records = fc.oneof(anyFields, usualFields).map(encodePayload);
  const runs = { seed: 4, numRuns: engine === "wasm" ? 500 : 150 };

  test("any payload that a script copies field by field comes out the same", () => {
    const agrees = fc.property(records, (bytes) => {
      expect(send(bytes)).toBeUndefined();
      expect(read(emits.pop().bytes)).toEqual(read(bytes));
    });
    fc.assert(agrees, runs);
  });

  test("damaged bytes give the same answer or a clean error", () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 2 });
    const outcomes = new Set<string>();
    const agrees = fc.property(
      records.filter(({ length }) => length > 0),
      edits,
      (bytes, changes) => {
        for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
        const failure = send(bytes);
        outcomes.add(failure?.phase ?? "copied");
        if (!failure) return void expect(read(emits.pop().bytes)).toEqual(read(bytes));
        // A view may hold NaN, which a builder refuses.
        expect(failure.message).toMatch(/^the payload does not decode|must be a finite number/);
        vm.start();
      },
    );
    fc.assert(agrees, { ...runs, numRuns: 2 * runs.numRuns });
    expect([...outcomes]).toEqual(expect.arrayContaining(["copied", "decode"]));
  });
});
