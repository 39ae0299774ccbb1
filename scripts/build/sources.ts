import { build } from "esbuild";
import { chmodSync, rmSync } from "node:fs";
import { filesBelow } from "./outputs.js";

/** What only a bundle needs. */
const BUNDLED_ONLY = /^src\/(dashboard\/|plugins\/|pipeline\/(threads\/thread-)?main\.ts$)/;

/** Compiles src/ file by file, so that dist/ mirrors it and a command loads only what it imports. */
export async function buildSources(): Promise<void> {
  const entryPoints = filesBelow("src").filter(
    (path) => path.endsWith(".ts") && !path.endsWith(".d.ts") && !BUNDLED_ONLY.test(path),
  );
  await build({ entryPoints, outdir: "dist", outbase: "src", platform: "node", target: "node20", format: "esm" });
  for (const output of filesBelow("dist")) {
    const source = output.replace(/^dist/, "src").replace(/\.js$/, ".ts");
    if (output.endsWith(".js") && !output.startsWith("dist/dashboard/") && !entryPoints.includes(source))
      rmSync(output);
  }
  chmodSync("dist/cli/main.js", 0o755);
}
