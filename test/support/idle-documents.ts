// Documents for tests of the Runner itself, in which no record need flow.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { create } from "tar";
import { REPOSITORY } from "./command.js";
import { DUMMY, instanceOf, oneFlow, STDOUT } from "./documents.js";
import { scratchDirectory } from "./scratch.js";

/** A Program that is installed only where a test uploads `extraPackage()`. */
export const EXTRA = "com.example.extra@1.0.0";

/** `topLevel` is Lua that runs when the script is applied. */
export function idle(id: string, topLevel = "", more = {}) {
  return { ...oneFlow(id, instanceOf(DUMMY), `${topLevel}\nfunction main() end`, instanceOf(STDOUT)), ...more };
}

/** It waits for `EXTRA`, and so costs no process. */
export function waiting(id: string, topLevel = "") {
  return oneFlow(id, instanceOf(EXTRA), `${topLevel}\nfunction main() end`, instanceOf(STDOUT));
}

/** The Dummy Source under another name. `prelude` is JavaScript that its process runs first. */
export function extraProgram(prelude = "") {
  const [original, folder] = [join(REPOSITORY, "dist/plugins/dummy-source"), scratchDirectory()];
  for (const file of ["config.schema.json", "payload.descriptor.pb"]) cpSync(join(original, file), join(folder, file));
  const [programName, exactVersion] = EXTRA.split("@");
  const manifest = JSON.parse(readFileSync(join(original, "manifest.json"), "utf8"));
  const command = ["node", "main.mjs"];
  writeFileSync(join(folder, "manifest.json"), JSON.stringify({ ...manifest, programName, exactVersion, command }));
  writeFileSync(join(folder, "main.mjs"), `${prelude}\nawait import(${JSON.stringify(join(original, "main.cjs"))});`);
  return folder;
}

/** The request options that upload it. */
export function extraPackage(prelude = "") {
  const file = join(scratchDirectory(), "extra.tar.gz");
  create({ gzip: true, sync: true, file, cwd: extraProgram(prelude) }, ["."]);
  return { headers: { "content-type": "application/octet-stream" }, body: readFileSync(file) };
}
