import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY, tenon } from "../../support/command.js";
import { fileToFile, lineScript } from "../../support/documents.js";
import { scratchDirectory } from "../../support/scratch.js";

test.for([
  { name: "the default engine", version: "Lua 5.4" },
  { name: "lua.engine: fengari", version: "Lua 5.3", engine: "fengari" },
  { name: "node --jitless", version: "Lua 5.3", nodeArgs: ["--jitless"] },
])("a whole Pipeline runs with $name", async ({ version, engine, nodeArgs }) => {
  const cwd = scratchDirectory();
  const script = lineScript("json.encode({ _VERSION, json.decode(line).ts })");
  writeFileSync(join(cwd, "runner.jsonc"), JSON.stringify({ lua: { engine } }));
  writeFileSync(join(cwd, "document.jsonc"), JSON.stringify(fileToFile({ script, source: { follow: false } })));
  writeFileSync(join(cwd, "in.txt"), '{"ts":1549661409000}\n{"ts":1}\n');

  const run = await tenon(["run", "document.jsonc", "--config", "runner.jsonc", "--exit-when-done"], { cwd, nodeArgs });

  expect(run).toMatchObject({ status: 0 });
  expect(readFileSync(join(cwd, "out.txt"), "utf8")).toBe(`["${version}",1549661409000]\n["${version}",1]\n`);
});

test.for([{ nodeArgs: [] }, { nodeArgs: ["--jitless"] }])(
  "the recipes pass their tests with node $nodeArgs",
  async (options) => {
    const cwd = `${REPOSITORY}examples/recipes`;
    const tests = readdirSync(cwd).map((name) => join(name, `${name}.test.jsonc`));
    expect(await tenon(["test", ...tests], { cwd, ...options })).toMatchObject({ status: 0 });
  },
);
