import { build } from "esbuild";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { filesBelow } from "./outputs.js";

/** Compiles src/ file by file, so that dist/ mirrors it and a process loads only what it imports. */
export async function buildSources(): Promise<void> {
  const entryPoints = filesBelow("src").filter(
    (path) => path.endsWith(".ts") && !path.endsWith(".d.ts") && !path.startsWith("src/dashboard/"),
  );
  await build({ entryPoints, outdir: "dist", outbase: "src", platform: "node", target: "node20", format: "esm" });
  for (const output of filesBelow("dist")) {
    const source = output.replace(/^dist/, "src").replace(/\.js$/, ".ts");
    if (output.endsWith(".js") && !output.startsWith("dist/dashboard/") && !existsSync(source)) rmSync(output);
  }
  chmodSync("dist/cli/main.js", 0o755);
}
