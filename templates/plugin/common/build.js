// Builds the package into dist/. Run it as `npm run build`, which puts the tools in PATH.
import { buildSync } from "esbuild";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { stdio: "inherit" });
  if (error) throw error;
  if (status !== 0) process.exit(1);
}

rmSync("dist", { recursive: true, force: true });
run("buf", "generate", "proto");
run("tsc");

mkdirSync("dist");
buildSync({
  entryPoints: ["src/main.ts"],
  outfile: "dist/main.mjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  // Lets CommonJS dependencies load Node's own modules.
  banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
});
for (const file of ["manifest.json", "config.schema.json"]) copyFileSync(file, `dist/${file}`);
run("buf", "build", "proto", "--as-file-descriptor-set", "-o", "dist/payload.descriptor.pb#format=binpb");
