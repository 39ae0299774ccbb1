// Runs a file of dist/bundles/ from the bytecode that the build kept for it, which spares each start the parsing.
// Every entry point in dist/ is one line that calls `load`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";

type Body = (module: { exports: unknown }, require: NodeJS.Require, dirname: string, load: Load) => void;
type Load = (name: string) => unknown;

const loaded = new Map<string, { exports: unknown }>();

export function load(name: string): unknown {
  let module = loaded.get(name);
  if (!module) {
    const directory = import.meta.dirname;
    const file = join(directory, `${name}.js`);
    loaded.set(name, (module = { exports: {} }));
    (compile(file, readBytecode(file)).runInThisContext() as Body)(module, require, directory, load);
  }
  return module.exports;
}

/** V8 ignores bytecode that was made under other flags, and parses the source. */
export function compile(file: string, cachedData?: Buffer): Script {
  return new Script(readFileSync(file, "utf8"), { filename: file, cachedData });
}

/** V8 itself would not notice bytecode of another architecture. */
export function bytecodePath(file: string): string {
  return `${file}.${process.version}-${process.platform}-${process.arch}`;
}

function readBytecode(file: string): Buffer | undefined {
  try {
    return readFileSync(bytecodePath(file));
  } catch {
    // Another Node made this build.
    return undefined;
  }
}
