import { build } from "esbuild";
import { readdirSync } from "node:fs";

/**
 * Bundles each entry point that runs once per Pipeline or instance into one CommonJS file. Against loose ES modules,
 * that saves about 2.5 MiB and half the start-up time of each. Packages and `import()`s are still loaded on demand.
 */
export async function buildBundles(): Promise<void> {
  const plugins = readdirSync("src/plugins").map((name) => `src/plugins/${name}/main.ts`);
  await build({
    entryPoints: ["src/pipeline/main.ts", "src/pipeline/threads/thread-main.ts", ...plugins],
    outdir: "dist",
    outbase: "src",
    outExtension: { ".js": ".cjs" },
    bundle: true,
    packages: "external",
    platform: "node",
    target: "node20",
    format: "cjs",
    supported: { "dynamic-import": false },
    banner: { js: '"use strict";' },
    define: { "import.meta.dirname": "__dirname" },
  });
}
