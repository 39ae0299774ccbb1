import { describe, expect, test } from "vitest";
import { CONTRACT, ENGINES, evaluate, OTHER_CONTRACT, runMain, startVm } from "../../support/lua.js";

describe.each(ENGINES)("events, timers and emit on %s", (engine) => {
  test("an event has the fields of its kind", async () => {
    const { send, fire, prints } = await startVm(engine, "function main(event) print(json.encode(event)) end");
    send({ line: Buffer.from("hi") }, 12);
    fire("", 20, 21);
    fire("flush", 2 ** 33, 2 ** 33 + 1);
    expect(prints.map((text) => JSON.parse(text))).toEqual([
      { type: "source", timestamp: 12, payload: { line: "hi" } },
      { type: "timer", timestamp: 21, eligibleAt: 20 },
      { type: "timer", timestamp: 2 ** 33 + 1, eligibleAt: 2 ** 33, id: "flush" },
    ]);
  });

  test("events and builders that a script keeps stay as they were through many collections", async () => {
    const { send, prints, outputs } = await startVm(
      engine,
      `local kept, out = {}, registry:getBuilder("${CONTRACT}")
      function main(event)
        local n = event.timestamp
        if n % 50 == 0 then kept[#kept + 1] = event out:setLine(event.payload.line .. "!") end
        if n % 50 == 49 then emit(out:build()) end
        for _, old in ipairs(kept) do assert(old.payload.all.tags[1] == "tag " .. old.timestamp) end
        if n == 999 then print(#kept) end
      end`,
    );
    const lineOf = (n: number) => `${n} `.repeat(400);
    const failures = Array.from({ length: 1000 }, (_, n) =>
      send({ line: Buffer.from(lineOf(n)), all: { tags: [`tag ${n}`] } }, n),
    );
    expect(failures.filter(Boolean)).toEqual([]);
    expect(prints).toEqual(["20"]);
    expect(outputs().map(({ line }) => Buffer.from(line).toString())).toEqual(
      Array.from({ length: 20 }, (_, n) => `${lineOf(50 * n)}!`),
    );
  });

  test("timers are set, replaced and cleared by id, also at the top level", async () => {
    const { timers, send, prints } = await startVm(
      engine,
      `setTimeout(5) setTimeout(1, "a") setTimeout(4294967296, "a") setTimeout(0, "b")
      function main() clearTimeout("b") clearTimeout("unknown") print(hasTimeout(), hasTimeout("a"), hasTimeout("b")) end`,
    );
    send();
    expect(Object.fromEntries(timers)).toEqual({ "": 5, a: 2 ** 32 });
    expect(prints).toEqual(["true\ttrue\tfalse"]);
  });

  test("a timer's id may be any bytes", async () => {
    const script = `setTimeout(1, "é\\xff") function main(event) print(event.id == "é\\xff") end`;
    const { timers, fire, prints } = await startVm(engine, script);
    fire([...timers.keys()][0]);
    expect(prints).toEqual(["true"]);
  });

  test.each([
    ...["-1", "1.0", "'5'", ""].map((delay) => [
      `setTimeout(${delay})`,
      "setTimeout delay must be a non-negative integer",
    ]),
    ["setTimeout(9007199254740992)", "setTimeout delay is out of range"],
    ...["setTimeout(1, '')", "setTimeout(1, 1)", "clearTimeout({})", "hasTimeout(('x'):rep(129))"].map((call) => [
      call,
      "timer id must be a non-empty string of at most 128 bytes",
    ]),
    ...["nil", "out", "{}", "json.null"].map((value) => [`emit(${value})`, "emit argument must be a built Payload"]),
    [
      "emit(out:build(), 'other')",
      `emit target "other" is none of this Flow's Sinks for ${CONTRACT}: "first", "second"`,
    ],
    ["emit(out:build(), nil)", `emit target nil is none of this Flow's Sinks for ${CONTRACT}: "first", "second"`],
    [
      "registry:getBuilder('x@1')",
      `no Sink of this Flow has the contract "x@1"; they have "${CONTRACT}", "${OTHER_CONTRACT}"`,
    ],
    [`registry.getBuilder('${CONTRACT}')`, 'call it as registry:getBuilder("programName@exactVersion"), with a colon'],
  ])("%s raises", async (call, message) => expect(await evaluate(engine, call)).toBe(`raises: ${message}`));

  test("emit goes to the Sinks of the contract, to one by name, or to none", async () => {
    const body = `emit(out:build()) emit(out:build(), "second") emit() emit(registry:getBuilder("${OTHER_CONTRACT}"):build())`;
    const { emits } = await runMain(engine, body);
    expect(emits.map((emit) => emit.targets ?? emit)).toEqual([[0, 2], [2], "boundary", [1]]);
  });

  test("an output over maxRecordBytes is not accepted, and the script may catch that", async () => {
    const body = `local function send(size) out:setLine(("x"):rep(size)) emit(out:build()) end
      send(1021) print(pcall(send, 1022)) send(1022)`;
    const { emits, prints, failure } = await runMain(engine, body, { maxRecordBytes: 1024 });
    expect(emits.map(({ bytes }) => bytes.length)).toEqual([1024]);
    expect(prints).toEqual(["false\tegress.record_too_large"]);
    expect(failure?.message).toBe(
      "script:1: egress.record_too_large: 1025 bytes is over the Flow's maxRecordBytes of 1024",
    );
  });
});
