import { execFile } from "node:child_process";
import { copyFileSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { isOutdated } from "./outputs.js";

/** Completes each built-in Program's folder in dist/ with its manifest, config schema and payload descriptor. */
export async function buildPrograms(): Promise<void> {
  const names = readdirSync("src/plugins").filter((name) => existsSync(join("src/plugins", name, "manifest.json")));
  await Promise.all(
    names.map(async (name) => {
      const [from, to] = [join("src/plugins", name), join("dist/plugins", name)];
      for (const file of ["manifest.json", "config.schema.json", "payload.proto"]) {
        copyFileSync(join(from, file), join(to, file));
      }
      const descriptor = join(to, "payload.descriptor.pb");
      if (isOutdated(descriptor, [join(from, "payload.proto")])) {
        const output = `${descriptor}#format=binpb`;
        await promisify(execFile)("node_modules/.bin/buf", ["build", from, "--as-file-descriptor-set", "-o", output]);
      }
    }),
  );
}
