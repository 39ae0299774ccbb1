import { build } from "esbuild";
import { rmSync } from "node:fs";
import { filesBelow } from "./outputs.js";

/** What only a bundle needs. */
const BUNDLED_ONLY = /^src\/(api\/|cli\/|dashboard\/|lua\/wasm\/native\/|plugins\/|runner\/|pipeline\/(threads\/thread-)?main\.ts$)/;
const BUNDLED_AS_JS = /^dist\/(dashboard\/|cli\/main\.js$)/;

/** Compiles src/ file by file, so that dist/ mirrors it. */
export async function buildSources(): Promise<void> {
  const entryPoints = filesBelow("src").filter(
    (path) => path.endsWith(".ts") && !path.endsWith(".d.ts") && !BUNDLED_ONLY.test(path),
  );
  await build({ entryPoints, outdir: "dist", outbase: "src", platform: "node", target: "node20", format: "esm" });
  for (const output of filesBelow("dist")) {
    const source = output.replace(/^dist/, "src").replace(/\.js$/, ".ts");
    if (output.endsWith(".js") && !BUNDLED_AS_JS.test(output) && !entryPoints.includes(source)) rmSync(output);
  }
}
