import { expect, onTestFinished, test, vi } from "vitest";
import { ProcessTable } from "../../../src/host/monitor/process-table.js";
import { SoftMonitor } from "../../../src/host/monitor/soft-monitor.js";
import { recordingLog } from "../../support/log.js";

/** A monitor on macOS, where process 10 has the child 11, which has the child 12. Process 20 is a stranger. */
function monitored() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { log, entries } = recordingLog();
  const host = { cpuSeconds: 0, bytes: 100, seconds: 0, listings: 0, broken: false };
  const monitor = new SoftMonitor({ platform: "darwin", reason: "a test" }, log, async () => {
    host.listings++;
    if (host.broken) throw new Error("no ps");
    const rows = [
      { pid: 10, parentPid: 1, cpuSeconds: 5, residentBytes: 100 },
      { pid: 11, parentPid: 10, cpuSeconds: 5, residentBytes: 100 },
      { pid: 12, parentPid: 11, cpuSeconds: host.cpuSeconds, residentBytes: host.bytes },
      { pid: 20, parentPid: 1, cpuSeconds: host.seconds, residentBytes: 1e9 },
    ];
    return new ProcessTable(rows, host.seconds * 1000);
  });
  async function start(limits) {
    const group = await monitor.createGroup("hog", limits);
    group.adopt(10);
    await vi.advanceTimersByTimeAsync(0);
    return group;
  }
  /** Lets a second pass for each figure, in which process 12 uses that many cores. */
  async function use(...cores: number[]) {
    for (const used of cores) {
      host.cpuSeconds += used;
      host.seconds++;
      await vi.advanceTimersByTimeAsync(1000);
    }
  }
  return { host, entries, start, use };
}

const codes = (group) => group.warnings().map(({ code }) => code);

test("use is summed over the process tree alone, and the status says monitored", async () => {
  const { start, use } = monitored();
  const group = await start({ cpuHundredths: "50", memoryBytes: "1000" });
  await use(0.25);
  expect(group.usage()).toEqual({ cpuCores: 0.25, memoryBytes: 300 });
  expect(group.limitsStatus()).toEqual({ state: "monitored", reason: "a test", cpu: 0.5, memoryBytes: 1000 });
});

test("only three samples in a row raise a warning, which is logged once and clears when use falls", async () => {
  const { start, use, entries } = monitored();
  const group = await start({ cpuHundredths: "50" });
  await use(1, 1, 0.5, 1, 1);
  expect(codes(group)).toEqual([]);
  await use(1);
  expect(codes(group)).toEqual(["cpu_limit_exceeded"]);
  await use(1, 1, 0);
  expect(codes(group)).toEqual([]);
  expect(entries).toMatchObject([
    {
      pipelineId: "hog",
      code: "cpu_limit_exceeded",
      msg: expect.stringContaining("1.00 cores, over the limit of 0.50"),
    },
    { msg: "CPU use is no longer over the limit" },
  ]);
});

test("raising a limit clears its warning", async () => {
  const { start, use } = monitored();
  const group = await start({ memoryBytes: "299" });
  await use(0, 0, 0);
  expect(codes(group)).toEqual(["memory_limit_exceeded"]);
  await group.setLimits({ memoryBytes: "300" });
  await use(0);
  expect(codes(group)).toEqual([]);
});

test("one listing a second serves all Pipelines, and there is none while no Pipeline has limits", async () => {
  const { start, use, host } = monitored();
  await start(undefined);
  await use(0, 0);
  expect(host.listings).toBe(0);
  const groups = [await start({ cpuHundredths: "1" }), await start({ cpuHundredths: "1" })];
  await use(0, 0);
  expect(host.listings).toBe(3);
  for (const group of groups) await group.setLimits(undefined);
  await use(0, 0);
  expect(host.listings).toBe(3);
});

test("a listing that fails is a warning, not a clean bill", async () => {
  const { start, use, host } = monitored();
  const group = await start({ cpuHundredths: "50" });
  host.broken = true;
  await use(0);
  expect(group.warnings()).toEqual([{ code: "resource_monitor_failed", message: expect.stringContaining("no ps") }]);
  expect(group.usage()).toBeUndefined();
  host.broken = false;
  await use(0, 0);
  expect(codes(group)).toEqual([]);
});

test("on macOS nothing is read from /proc, so a Pipeline without limits shows no use", async () => {
  const monitor = new SoftMonitor({ platform: "darwin", reason: "a test" }, recordingLog().log);
  const group = await monitor.createGroup("plain", undefined);
  group.adopt(process.pid);
  expect(group.usage()).toBeUndefined();
});
