import { createWriteStream, statSync } from "node:fs";
import { readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { isAbsolute, join, normalize, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { Pack } from "tar/pack";
import { compareText } from "../../document/json-node.js";
import { fileErrorCause } from "../../document/read-user-file.js";
import { quoted } from "../../document/wording.js";
import { errorCodeOf, UserError } from "../../platform/errors.js";
import { packageFolderOf } from "../../programs/package-files.js";
import { invalid, MAX_PACKAGE_BYTES, PackageListing, tooLarge } from "../../programs/package-listing.js";
import { programId, type Manifest } from "../../programs/program.js";
import { Checks } from "../../runner/checks/checks.js";
import { safe, shellWord } from "../output/text.js";

/** What tools leave in a folder. It would make two packs of one plugin differ. */
const LITTER = [".git", ".DS_Store", "__pycache__"];

/** tar stores a second name of a file as a link to the first, if it remembers the first. */
class ForgetfulLinkCache extends Map<`${number}:${number}`, string> {
  override set(): this {
    return this;
  }
}

export async function packAndReport(folder: string, output: string | undefined): Promise<void> {
  const { manifest, archive, fileCount } = await packFolder(folder, output);
  console.log(safe(archive));
  console.error(
    `Packed ${fileCount} files as ${programId(manifest)}. Next: tenon plugin install ${shellWord(archive)}`,
  );
}

/** Makes the checks of an installation, apart from the platform's. The same files always give the same archive. */
export async function packFolder(
  folder: string,
  output?: string,
): Promise<{ manifest: Manifest; archive: string; fileCount: number }> {
  try {
    if (!(await stat(folder)).isDirectory()) throw new UserError(`${safe(folder)} is a file; name the plugin's folder`);
    const directory = packageFolderOf(resolve(folder));
    const checks = new Checks("wasm");
    const manifest = await checks.checkPackage(directory).finally(() => checks.close());
    checkExecutable(directory, manifest.command[0]!);
    const archive = output ?? `${manifest.programName}-${manifest.exactVersion}.tar.gz`;
    const isOwnArchive = (path: string): boolean =>
      join(directory, path) === resolve(archive) ||
      (path.startsWith(`${manifest.programName}-`) && path.endsWith(".tar.gz"));
    const { paths, fileCount } = await entriesOf(directory, isOwnArchive);
    await writeArchive(directory, paths, archive);
    return { manifest, archive, fileCount };
  } catch (error) {
    const { path } = error as { path?: string };
    if (error instanceof UserError || !errorCodeOf(error) || path === undefined) throw error;
    throw new UserError(`cannot pack ${safe(folder)}: ${safe(path)}: ${fileErrorCause(error)}`);
  }
}

function checkExecutable(directory: string, executable: string): void {
  const stats = statSync(join(directory, executable), { throwIfNoEntry: false });
  const subject = `the manifest's command starts with ${quoted(executable)}`;
  if (isAbsolute(executable) || !executable.includes("/")) {
    if (!stats?.isFile() || isAbsolute(executable)) return;
    throw new UserError(
      `${subject}, which is looked up in PATH; for the package's own file, write "./${safe(executable)}"`,
    );
  }
  if (!stats?.isFile())
    throw new UserError(`${subject}, which is not in the package; build it, or correct the command`);
  if ((stats.mode & 0o100) === 0) {
    throw new UserError(`${subject}, which is not executable; run chmod +x ${shellWord(normalize(executable))}`);
  }
}

/** Links are followed, so that the package holds a copy of what they point to. */
async function entriesOf(
  directory: string,
  isLeftOut: (path: string) => boolean,
): Promise<{ paths: string[]; fileCount: number }> {
  const listing = new PackageListing();
  const paths: string[] = [];
  let fileCount = 0;
  async function visit(folder: string, ancestors: readonly string[]): Promise<void> {
    const real = await realpath(join(directory, folder));
    if (ancestors.includes(real)) throw invalid(folder, "is a link to a folder that holds it; remove it");
    for (const name of (await readdir(real)).sort(compareText)) {
      const path = join(folder, name);
      if (LITTER.includes(name) || isLeftOut(path)) continue;
      const stats = await stat(join(directory, path));
      if (!stats.isFile() && !stats.isDirectory()) throw invalid(path, "is neither a file nor a folder; remove it");
      paths.push(listing.admit(path, stats.isFile() ? "file" : "folder", stats.isFile() ? stats.size : 0));
      if (stats.isFile()) fileCount++;
      else await visit(path, [...ancestors, real]);
    }
  }
  await visit("", []);
  return { paths, fileCount };
}

async function writeArchive(directory: string, paths: readonly string[], archive: string): Promise<void> {
  const unfinished = `${archive}.${process.pid}.tmp`;
  const reproducible = { portable: true, noMtime: true, linkCache: new ForgetfulLinkCache() };
  const pack = new Pack({
    cwd: directory,
    gzip: true,
    follow: true,
    noDirRecurse: true,
    strict: true,
    ...reproducible,
  });
  for (const path of paths) pack.add(path);
  try {
    await pipeline(pack.end(), createWriteStream(unfinished));
    if ((await stat(unfinished)).size > MAX_PACKAGE_BYTES) throw tooLarge("is over 1 GiB");
    await rename(unfinished, archive);
  } finally {
    await rm(unfinished, { force: true });
  }
}
