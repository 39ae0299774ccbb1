// Plugin packages, good and bad, built entry by entry.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header } from "tar/header";
import { currentPlatform } from "../../src/programs/platforms.js";
import { REPOSITORY } from "./command.js";

export const MANIFEST = {
  programName: "com.example.probe",
  exactVersion: "1.0.0",
  displayName: "Probe",
  description: "For tests.",
  interface: "source-and-sink",
  platforms: [currentPlatform()],
  command: ["node", "main.js"],
};

export const END_OF_ARCHIVE = Buffer.alloc(1024);

export const descriptorOf = (builtIn: string) =>
  readFileSync(`${REPOSITORY}dist/plugins/${builtIn}/payload.descriptor.pb`);

/** The files of a good package, with `changes` over them. An object is written as JSON, and `undefined` left out. */
export function packageFiles(changes: Record<string, unknown> = {}): [string, Buffer][] {
  const files = {
    "manifest.json": MANIFEST,
    "config.schema.json": { type: "object" },
    "payload.descriptor.pb": descriptorOf("file"),
    "main.js": "// Never started.",
    ...changes,
  };
  return Object.entries(files)
    .filter(([, content]) => content !== undefined)
    .map(([path, content]) => {
      const isText = typeof content === "string" || content instanceof Uint8Array;
      return [path, Buffer.from(isText ? content : JSON.stringify(content))];
    });
}

export const withManifest = (changes) => ({ "manifest.json": { ...MANIFEST, ...changes } });

/** One entry of a tar archive. `header` can make it anything, true or not. */
export function tarEntry(path: string, content: Buffer | string = "", header = {}) {
  const body = Buffer.from(content);
  const block = Buffer.alloc(512);
  new Header({ path, type: "File", mode: 0o644, size: body.length, ...header }).encode(block);
  return Buffer.concat([block, body, Buffer.alloc(-body.length & 511)]);
}

export const tarEntries = (changes = {}) => packageFiles(changes).map(([path, content]) => tarEntry(path, content));

export const archiveOf = (entries: Buffer[]) => gzipSync(Buffer.concat([...entries, END_OF_ARCHIVE]), { level: 1 });

export const packageOf = (changes = {}, ...moreEntries: Buffer[]) =>
  archiveOf([...tarEntries(changes), ...moreEntries]);

export function writePackageFolder(folder: string, changes = {}) {
  for (const [path, content] of packageFiles(changes)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}
