// Makes the wasm engine's module from wasmoon's build of Lua: cuts it off from the system, adds the .wat files of
// src/lua/wasm/, and has every loop and copy count towards the CPU limit.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { filesBelow, isOutdated } from "./outputs.js";

const ORIGINAL = "node_modules/wasmoon/dist/glue.wasm";
/** The function numbers here, and the offsets in src/lua/wasm/, hold for this one file. */
const ORIGINAL_SHA256 = "95f3f19ddb740125883bc41d5ec670cd0828e7b58c8bdad385323cbff497b55c";
const SOURCES = "src/lua/wasm";
const OUTPUT = "dist/lua/wasm";

/** Functions that Lua does not export, by their number in the module. */
const INTERNAL_FUNCTIONS = {
  luaC_step: 301,
  luaC_fullgc: 303,
  luaM_malloc_: 384,
  luaH_resize: 497,
  luaH_newkey: 498,
  luaH_get: 499,
  luaH_new: 501,
};

/** Every other import, for files, processes and dates, becomes a trap. */
const KEPT_IMPORTS = [
  "invoke_vii",
  "_emscripten_throw_longjmp",
  "emscripten_resize_heap",
  "emscripten_date_now",
  "environ_sizes_get",
];

const ADDED_IMPORTS = `
  (import "tenon" "memory" (memory $0 18 32767))
  (import "tenon" "callHost" (func $call_host (param i32 i32) (result i32)))
  (import "tenon" "checkCpu" (func $check_cpu))
  (import "tenon" "outOfMemory" (func $out_of_memory))`;

const TAKE_STEP = `
  (global.set $steps_left (i32.sub (global.get $steps_left) (i32.const 1)))
  (if (i32.lt_s (global.get $steps_left) (i32.const 0)) (then (call $steps_used_up)))`;

export async function buildLuaModule(): Promise<void> {
  const additions = filesBelow(SOURCES).filter((path) => path.endsWith(".wat"));
  const declarations = join(SOURCES, "instance.ts");
  const output = join(OUTPUT, "lua.wasm");
  if (!isOutdated(output, [ORIGINAL, "scripts/build/lua-module.ts", declarations, ...additions])) return;

  const original = readFileSync(ORIGINAL);
  if (createHash("sha256").update(original).digest("hex") !== ORIGINAL_SHA256) {
    throw new Error(`${ORIGINAL} is not the module that ${SOURCES}/layout.ts describes`);
  }
  const { default: binaryen } = await import("binaryen");
  const { MVP, MutableGlobals, SignExt, BulkMemory, BulkMemoryOpt, NontrappingFPToInt } = binaryen.Features;

  let text = binaryen
    .readBinary(original)
    .emitText()
    .replace(/^ {2,}/gm, "  ");
  text = nameFunctions(text);
  text = dropUnusedExports(text, readFileSync(declarations, "utf8"));
  text = replaceImports(text);
  text = countSteps(text);
  text = addFields(text, additions.map((path) => readFileSync(path, "utf8")).join("\n"));

  const module = binaryen.parseText(text);
  module.setFeatures(MVP | MutableGlobals | SignExt | BulkMemory | BulkMemoryOpt | NontrappingFPToInt);
  if (!module.validate()) throw new Error("the Lua module is not valid");
  // Function names make profiles readable.
  binaryen.setDebugInfo(true);
  binaryen.setAlwaysInlineMaxSize(30);
  module.runPasses(["remove-unused-module-elements", "simplify-globals", "inlining-optimizing"]);

  mkdirSync(OUTPUT, { recursive: true });
  const licences = [join(SOURCES, "LUA-LICENSE"), "node_modules/wasmoon/LICENSE"];
  writeFileSync(join(OUTPUT, "LICENSES"), licences.map((path) => readFileSync(path, "utf8")).join("\n\nwasmoon\n\n"));
  writeFileSync(output, module.emitBinary());
}

/** Lets the .wat files call functions by their names in Lua's source. */
function nameFunctions(text: string): string {
  const names = new Map(Object.entries(INTERNAL_FUNCTIONS).map(([name, number]) => [String(number), name]));
  for (const [, name, number] of text.matchAll(/\(export "(\w+)" \(func \$(\d+)\)\)/g)) names.set(number!, name!);
  const rename = (reference: string): string => `$${names.get(reference.slice(1)) ?? reference.slice(1)}`;
  return text
    .replace(/(?<=\((?:func|call) )\$\d+\b/g, rename)
    .replace(/(?<=^ \(elem \$0 ).*/m, (functions) => functions.replace(/\$\d+/g, rename));
}

function dropUnusedExports(text: string, declarations: string): string {
  const isUsed = (name: string): boolean => declarations.includes(`  ${name}(`);
  return text.replace(/^ \(export "(\w+)".*\n/gm, (line, name: string) => (isUsed(name) ? line : ""));
}

function replaceImports(text: string): string {
  const traps: string[] = [];
  const kept = text.replace(/^ \(import "\w+" "(\w+)" \(func (.*)\)\)\n/gm, (line, name: string, signature: string) => {
    if (KEPT_IMPORTS.includes(name)) return line;
    traps.push(`(func ${signature} (unreachable))`);
    return "";
  });
  const withMemory = kept.replace(/^ \(memory .*\n/m, "").replace(/^(?= \(import )/m, () => `${ADDED_IMPORTS}\n`);
  return addFields(withMemory.replace("(table $0 198 funcref)", "(table $$0 200 200 funcref)"), traps.join("\n"));
}

function countSteps(text: string): string {
  return text
    .replace(/^ *\(loop\b.*$/gm, (header) => header + TAKE_STEP)
    .replace(/^ *\(memory\.(copy|fill)$/gm, (_, operation: string) => `(call $${operation}`);
}

function addFields(text: string, fields: string): string {
  return `${text.slice(0, text.lastIndexOf(")"))}${fields}\n)`;
}
