import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export function placeFile(path: string, content: string | Uint8Array, mode = 0o644): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

/** Copies a file or folder with plain modes, without the paths that `leavesOut` picks. */
export function copyTree(from: string, to: string, leavesOut: (path: string) => boolean = () => false): void {
  const stats = statSync(from);
  if (stats.isDirectory()) {
    for (const name of readdirSync(from)) {
      if (!leavesOut(join(from, name))) copyTree(join(from, name), join(to, name), leavesOut);
    }
    return;
  }
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
  chmodSync(to, stats.mode & 0o100 ? 0o755 : 0o644);
}

/** A template's text, with each `@NAME@` replaced by its escaped value. */
export function filled(
  template: string,
  values: Readonly<Record<string, string>>,
  escape: (value: string) => string = (value) => value,
): string {
  return readFileSync(template, "utf8").replace(/@([A-Z_]+)@/g, (_, name: string) => {
    const value = values[name];
    if (value === undefined) throw new Error(`${template} has no value for @${name}@`);
    return escape(value);
  });
}
