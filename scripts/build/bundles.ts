// Bundles each process's code, and each npm package, into one file with its bytecode. Node then neither looks for
// modules nor parses them, which was most of a start. Packages and `import()`s are still loaded on demand.
import { build, type BuildOptions, type Plugin } from "esbuild";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { setFlagsFromString } from "node:v8";
import { bytecodePath, compile } from "../../src/platform/bundle-loader.js";
import { filesBelow } from "./outputs.js";

const OUTPUT = "dist/bundles";
const LOADER = join(OUTPUT, "loader.cjs");

const COMMON: BuildOptions = {
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  supported: { "dynamic-import": false },
  define: { "import.meta.dirname": "__dirname" },
};

/** The function that the loader calls. */
const AS_FUNCTION: BuildOptions = {
  ...COMMON,
  banner: { js: '(function (module, require, __dirname, __loadBundle) { "use strict";' },
  footer: { js: "})" },
};

/** The modules that are imported from each package. The packages of one scope share code, and so a bundle. */
type Imports = Map<string, Set<string>>;

export async function buildBundles(): Promise<void> {
  const entryPoints = [
    "cli/main",
    "pipeline/main",
    "pipeline/threads/thread-main",
    "runner/checks/thread-main",
    ...readdirSync("src/plugins").map((name) => `plugins/${name}/main`),
  ];
  const imports: Imports = new Map();
  rmSync(OUTPUT, { recursive: true, force: true });
  await build({ ...COMMON, entryPoints: ["src/platform/bundle-loader.ts"], outfile: LOADER });
  await build({
    ...AS_FUNCTION,
    entryPoints: entryPoints.map((name) => `src/${name}.ts`),
    outbase: "src",
    outdir: OUTPUT,
    plugins: [packagesByLoader(imports)],
  });
  await Promise.all([...imports].map(([scope, modules]) => buildPackage(scope, modules)));
  writeBytecode(filesBelow(OUTPUT).filter((file) => file !== LOADER));

  for (const name of entryPoints) writeEntryPoint(name);
  // The executable ends in .js, so its folder has to say that it is CommonJS.
  writeFileSync("dist/cli/package.json", '{ "type": "commonjs" }\n');
}

function packagesByLoader(imports: Imports): Plugin {
  return {
    name: "packages",
    setup(hooks) {
      hooks.onResolve({ filter: /^[@a-z]/ }, ({ path, kind }) =>
        kind === "entry-point" || path.startsWith("node:") ? undefined : { path, namespace: "package" },
      );
      hooks.onLoad({ filter: /./, namespace: "package" }, ({ path }) => {
        const scope = path.split("/")[0]!;
        imports.set(scope, (imports.get(scope) ?? new Set<string>()).add(path));
        return { contents: `module.exports = __loadBundle("packages/${scope}")["${path}"]();` };
      });
    },
  };
}

async function buildPackage(scope: string, modules: ReadonlySet<string>): Promise<void> {
  const members = [...modules].sort().map((path) => `"${path}": () => require("${path}")`);
  await build({
    ...AS_FUNCTION,
    // Not every package is written for strict mode.
    banner: { js: "(function (module, require, __dirname) { const __filename = __dirname + '/package.js';" },
    stdin: { contents: `module.exports = { ${members.join(", ")} };`, resolveDir: "." },
    outfile: join(OUTPUT, "packages", `${scope}.js`),
    // Its default build passes `require` around, which no bundler can follow.
    alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    // V8 holds the source in memory. Names stay, for stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
    legalComments: "none",
  });
}

function writeBytecode(files: readonly string[]): void {
  // Otherwise V8 would compile only the top level. The flag is back before saving, since flags are saved too.
  setFlagsFromString("--no-lazy");
  const scripts = files.map((file) => compile(file));
  setFlagsFromString("--lazy");
  scripts.forEach((script, index) => writeFileSync(bytecodePath(files[index]!), script.createCachedData()));
}

function writeEntryPoint(name: string): void {
  const isCommand = name === "cli/main";
  const file = join("dist", `${name}.${isCommand ? "js" : "cjs"}`);
  const call = `require("${relative(dirname(file), LOADER)}").load("${name}");\n`;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, isCommand ? `#!/usr/bin/env node\n${call}` : call, { mode: isCommand ? 0o755 : 0o644 });
}
