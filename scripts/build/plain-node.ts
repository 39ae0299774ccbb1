import { build } from "esbuild";
import { spawn } from "node:child_process";
import { once } from "node:events";

/** Runs a script in a process of its own without tsx, which takes longer to read Binaryen than the whole build does. */
export async function runInPlainNode(script: string, flags: readonly string[]): Promise<void> {
  const { outputFiles } = await build({
    entryPoints: [script],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    write: false,
  });
  const child = spawn(process.execPath, [...flags, "--input-type=module"], { stdio: ["pipe", "inherit", "inherit"] });
  child.stdin.end(outputFiles[0]!.contents);
  const [status] = (await once(child, "exit")) as [number | null];
  if (status !== 0) throw new Error(`${script} failed`);
}
