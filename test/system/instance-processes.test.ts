import { expect, test } from "vitest";
import { endInstanceProcesses, instanceMark, MARK_VARIABLE } from "../../src/platform/instance-processes.js";
import { startCommand } from "../support/command.js";
import { isAlive } from "../support/pids.js";
import { scratchDirectory } from "../support/scratch.js";

test.each(["linux", "darwin"])(
  "the %s way ends an instance's processes and spares its neighbour's",
  async (platform) => {
    const [[directory, own], [, neighbour]] = [scratchDirectory(), scratchDirectory()].map((path) => [
      path,
      startCommand(process.execPath, ["-e", "setInterval(() => {}, 1e6)"], {
        env: { [MARK_VARIABLE]: instanceMark(path) },
      }),
    ]);
    await endInstanceProcesses(directory, platform);
    await own.exited;
    expect([own.child.signalCode, isAlive(neighbour.child.pid)]).toEqual(["SIGKILL", true]);
  },
);
