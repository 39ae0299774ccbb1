import { describe, expect, test } from "vitest";
import { CONTRACT, ENGINES, runMain, startVm } from "../../support/lua.js";
import { examplesIn, pageText } from "../../support/page-examples.js";

const [opening, ...sessions] = examplesIn("lua.md", "lua");

describe.each(ENGINES)("docs/lua.md on %s", (engine) => {
  test("the opening script filters and reshapes", async () => {
    const { send, emits, outputs } = await startVm(engine, opening.replace("tenon.builtin.file@1.0.0", CONTRACT));
    for (const status of ["test", "ok"])
      send({ line: Buffer.from(JSON.stringify({ status, deviceId: "a", temperature: 20 })) });
    expect(emits[0]).toBe("boundary");
    expect(Buffer.from(outputs()[0].line).toString()).toBe('{"device":"a","tempF":68.0}');
  });

  test.each(sessions)("each expression gives what its arrow shows (%#)", async (session) => {
    const { prints, failure } = await runMain(engine, session.replace(/^(.*) --> .*$/gm, "print($1)"));
    expect(failure).toBeUndefined();
    expect(prints.map((line) => line.replaceAll("\t", " "))).toEqual(session.match(/(?<= --> ).*/g));
  });

  test.each(["string", "table", "math", "utf8", "os"])(
    "the members listed for %s are the real ones",
    async (library) => {
      const listed = new RegExp(`^\\| \`${library}\` +\\| \`([a-z ]+)\``, "m").exec(pageText("lua.md"))![1];
      const { prints } = await runMain(engine, `for name in pairs(${library}) do print(name) end`);
      expect(prints.sort()).toEqual(listed.split(" ").sort());
    },
  );
});
