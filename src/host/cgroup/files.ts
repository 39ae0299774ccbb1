// The files of cgroup v2. Reads are synchronous, since the kernel answers them from memory.
import { constants, readdirSync, readFileSync } from "node:fs";
import { rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { errorCodeOf } from "../../platform/errors.js";
import { pause } from "../../platform/waiting.js";

export const RUNNER_GROUP = "runner";
export const PIPELINE_GROUP_PREFIX = "pipeline-";

/** Undefined if the group is gone, or this kernel has no such file. */
export function readControl(group: string, name: string): string | undefined {
  try {
    return readFileSync(join(group, name), "utf8");
  } catch {
    return undefined;
  }
}

export function readWords(group: string, name: string): string[] {
  return readControl(group, name)?.match(/\S+/g) ?? [];
}

/** A file of `name number` lines, such as `cpu.stat`. */
export function readCounters(group: string, name: string): Partial<Record<string, number>> {
  const lines = [...(readControl(group, name) ?? "").matchAll(/^(\S+) (\d+)$/gm)];
  return Object.fromEntries(lines.map(([, counter = "", value]) => [counter, Number(value)]));
}

export function writeControl(group: string, name: string, value: string): Promise<void> {
  // Neither creating nor reading: `cgroup.kill` can only be written.
  return writeFile(join(group, name), value, { flag: constants.O_WRONLY });
}

/** Tells whether this kernel has the file. */
export async function writeOptionalControl(group: string, name: string, value: string): Promise<boolean> {
  try {
    await writeControl(group, name, value);
    return true;
  } catch (error) {
    if (errorCodeOf(error) === "ENOENT") return false;
    throw error;
  }
}

export function childGroups(group: string): string[] {
  return readdirSync(group, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);
}

export function isPopulated(group: string): boolean {
  return readCounters(group, "cgroup.events").populated === 1;
}

/** Kills every process in and below the group, and waits until they are gone. */
export async function emptyGroup(group: string): Promise<void> {
  for (let delayMs = 2; isPopulated(group); delayMs = Math.min(delayMs * 2, 500)) {
    if (!(await writeOptionalControl(group, "cgroup.kill", "1"))) killOneByOne(group);
    await pause(delayMs);
  }
}

/** Linux before 5.14 has no `cgroup.kill`. */
function killOneByOne(group: string): void {
  // A process outside our pid namespace is listed as 0, which `kill` would take for our own process group.
  for (const pid of readWords(group, "cgroup.procs").filter((word) => word !== "0")) {
    try {
      process.kill(Number(pid), "SIGKILL");
    } catch {
      // It is gone already.
    }
  }
  for (const child of childGroups(group)) killOneByOne(join(group, child));
}

/** Removes an empty group, with any groups that a plugin made below it. */
export async function removeGroup(group: string): Promise<void> {
  for (const child of childGroups(group)) await removeGroup(join(group, child));
  await rmdir(group);
}
