// The npm packages that Tenon needs at run time, taken from node_modules as the lock file lists them.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { copyTree } from "./files.js";

interface LockedPackage {
  readonly version: string;
  readonly license?: string;
  readonly dev?: boolean;
}

const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;
/** Paths inside a package that Node never loads. Its own node_modules holds packages that the lock file lists. */
const UNUSED = /^(node_modules|tests?|docs?|examples?|benchmarks?)$|(^|\/)\.|\.([cm]?ts|map|md)$/i;
/** pino-roll needs a few functions of date-fns, which has more files than all the rest together. */
const UNUSED_IN_DATE_FNS = /^fp|^locale\/(?!en-US|_lib)|cdn|\.js$/;

/** Code that the build compiles into dist/. */
const COMPILED_IN = ["node_modules/wasmoon", "node_modules/preact"];

function lockedPackages(): [string, LockedPackage][] {
  const lock = JSON.parse(readFileSync("package-lock.json", "utf8")) as { packages: Record<string, LockedPackage> };
  return Object.entries(lock.packages).filter(([folder]) => folder !== "" && existsSync(folder));
}

export function copyDependencies(application: string): void {
  for (const [folder] of lockedPackages().filter(([, { dev }]) => !dev)) {
    copyTree(folder, join(application, folder), (path) => {
      const inside = relative(folder, path);
      if (LICENCE_FILE.test(inside)) return false;
      return UNUSED.test(inside) || (folder.endsWith("/date-fns") && UNUSED_IN_DATE_FNS.test(inside));
    });
  }
}

/** The licence of each npm package whose code ships. */
export function dependencyLicences(): { title: string; text: string }[] {
  return lockedPackages()
    .filter(([folder, { dev }]) => !dev || COMPILED_IN.includes(folder))
    .map(([folder, { version, license = "see below" }]) => {
      const files = readdirSync(folder).filter((name) => LICENCE_FILE.test(name));
      const texts = files.map((name) => readFileSync(join(folder, name), "utf8"));
      const title = `${folder.split("node_modules/").at(-1)} ${version} (${license})`;
      return { title, text: texts.join("\n") || `The package names its licence, ${license}, without the text.\n` };
    });
}
