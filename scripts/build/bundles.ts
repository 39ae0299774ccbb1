import { build, type BuildOptions } from "esbuild";
import { chmodSync, readdirSync, writeFileSync } from "node:fs";

const OPTIONS: BuildOptions = {
  outdir: "dist",
  outbase: "src",
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node20",
  format: "cjs",
  supported: { "dynamic-import": false },
  banner: { js: '"use strict";' },
  define: { "import.meta.dirname": "__dirname", "import.meta.filename": "__filename" },
};

/**
 * Bundles each entry point into one CommonJS file. Against loose ES modules,
 * that saves about 2.5 MiB and half the start-up time of each. Packages and `import()`s are still loaded on demand.
 */
export async function buildBundles(): Promise<void> {
  const plugins = readdirSync("src/plugins").map((name) => `src/plugins/${name}/main.ts`);
  await build({
    entryPoints: [
      "src/pipeline/main.ts",
      "src/pipeline/threads/thread-main.ts",
      "src/runner/checks/thread-main.ts",
      ...plugins,
    ],
    outExtension: { ".js": ".cjs" },
    ...OPTIONS,
  });
  await build({ entryPoints: ["src/cli/main.ts"], ...OPTIONS });
  // The executable ends in .js, so its folder has to say that it is CommonJS.
  writeFileSync("dist/cli/package.json", '{ "type": "commonjs" }\n');
  chmodSync("dist/cli/main.js", 0o755);
}
