import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { BenchCase } from "../case.js";
import { until } from "../support/daemon.js";
import { luaScript } from "../support/documents.js";
import { LARGE_WINDOW } from "../support/file-runs.js";
import { following, startDaemon } from "../support/following.js";
import { anonymousMiB, cpuSeconds, processTree } from "../support/processes.js";
import { checkOutput, w1Output, writeReadings } from "../support/w1.js";

const SETTLE_SECONDS = 20;
const REST_SECONDS = 60;

export const idle: BenchCase = {
  name: "idle",
  async measure(round) {
    const daemon = await startDaemon(round);
    await daemon.put(following(luaScript("w1"), { maxPendingRecords: LARGE_WINDOW }));
    const group = processTree((await daemon.untilRunning("bench")).pid!);
    await setTimeout(SETTLE_SECONDS * 1000);
    const [fresh, runner] = [anonymousMiB(group), anonymousMiB([daemon.pid])];

    writeReadings(join(daemon.directory, "in.txt"), round.records);
    const isDone = async (): Promise<boolean> => (await daemon.status("bench")).flows[0]?.ok === round.records;
    await until("the burst to pass", isDone, { intervalMs: 250 });
    await setTimeout(SETTLE_SECONDS * 1000);
    const cpuBefore = cpuSeconds(group);
    await setTimeout((REST_SECONDS - SETTLE_SECONDS) * 1000);
    const cpuPercent = ((cpuSeconds(group) - cpuBefore) / (REST_SECONDS - SETTLE_SECONDS)) * 100;
    const rested = anonymousMiB(group);
    await checkOutput(join(daemon.directory, "out.txt"), round.records, w1Output);

    const memory = { unit: "MiB", target: { better: "lower", must: 50, aim: 35 } } as const;
    return [
      { label: "An idle Pipeline with two plugins", value: fresh, ...memory },
      { label: "The same, a minute after a burst", value: rested, ...memory },
      { label: "The same, CPU", value: cpuPercent, unit: "% of a core", target: { better: "lower", must: 0.5 } },
      { label: "The idle Runner", value: runner, unit: "MiB", target: { better: "lower", must: 45, aim: 30 } },
    ];
  },
};
