import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { w1Output } from "../../../../bench/support/w1.js";
import { REPOSITORY } from "../../../support/command.js";
import { lineScript } from "../../../support/documents.js";
import { CGROUP, copier, pidsOf, SPOOL, type Service } from "../service.js";

export const W1_RECORDS = 2000;
const MEMORY_BYTES = 128 * 2 ** 20;

/** Each call outlasts the CPU limit of 1,000 ms on the wall clock, and stays far below it in CPU time if throttled. */
const SLOW_SCRIPT = `local function busy(line)
  local deadline = currentTimeMillis() + 1200
  while currentTimeMillis() < deadline do end
  return line
end
${lineScript("busy(line)")}`;

export function cpuLimits({ sh, write, until, apply, remove, untilStatus, groupOf, groups }: Service) {
  const busy = (resourceLimits) => copier("busy", { script: SLOW_SCRIPT, resourceLimits });
  let pids: number[];
  let group: string;

  test("a Pipeline without limits has a group too, with its plugins in it and the Runner outside", async () => {
    const status = await apply(busy({}));
    pids = pidsOf(status);
    group = await groupOf(status.pid);
    expect(group).toMatch(new RegExp(`^${CGROUP}/pipeline-busy-\\d+$`));
    expect((await sh(`cat ${group}/cgroup.procs`)).split("\n").map(Number).sort()).toEqual(pids.toSorted());
    expect(await sh(`cat ${group}/{cpu,memory}.max`)).toBe("max 100000\nmax");
    expect(await sh(`cat /proc/{${pids}}/environ | tr '\\0' '\\n'`)).not.toMatch(/NOTIFY_SOCKET|WATCHDOG/);
    expect(status.usage.memoryBytes).toBeGreaterThan(2 ** 20);
  });

  test("with cpu 0.25 a busy Pipeline and plugin measure 0.25 cores, and no script fails for it", async ({
    annotate,
  }) => {
    const { resourceLimits } = await apply(busy({ cpu: 0.25 }));
    expect(resourceLimits).toEqual({ state: "enforced", cpu: 0.25 });
    await write(`${SPOOL}/busy.orders`, "spin");
    const samples = await sh(`seq 8 >${SPOOL}/busy.in
      sample() { read -r _ used <${group}/cpu.stat; echo "$used \${EPOCHREALTIME/./}"; }
      sleep 1; sample; sleep 8; sample`);
    const [usedBefore, before, usedAfter, after] = samples.split(/\s/).map(Number);
    const cores = (usedAfter - usedBefore) / (after - before);
    await annotate(`${cores.toFixed(3)} cores`);
    expect(Math.abs(cores - 0.25)).toBeLessThanOrEqual(0.025);

    const { flows, usage } = await untilStatus("busy", ({ flows }) => flows[0].input >= 8 && flows[0].pending === 0);
    expect(flows[0]).toMatchObject({ ok: 8, error: 0, retry: 0 });
    expect(usage.throttledSeconds).toBeGreaterThan(1);
    expect(usage.cpuCores).toBeGreaterThan(0.1);
  });

  test("raising the limit changes cpu.max and no pid", async () => {
    expect(await sh(`rm ${SPOOL}/busy.orders; cat ${group}/cpu.max`)).toBe("25000 100000");
    const status = await apply(busy({ cpu: 1.5 }));
    expect(await sh(`cat ${group}/cpu.max`)).toBe("150000 100000");
    expect(pidsOf(status)).toEqual(pids);
  });

  test("deleting a Document removes its group, with a process that a plugin left in it", async () => {
    await write(`${SPOOL}/busy.orders`, "stray");
    await until("pgrep -u tenon -x sleep");
    await remove("busy");
    expect(await sh("ps -u tenon -o comm=")).not.toContain("sleep");
    expect(await groups()).toEqual([expect.stringContaining("kept")]);
  });
}

export function memoryLimits(service: Service) {
  const { sh, write, until, property, apply, remove, untilStatus, untilRunning, groupOf, groups, deliver } = service;
  const script = readFileSync(`${REPOSITORY}bench/scripts/w1.lua`, "utf8");
  const expected = Array.from({ length: W1_RECORDS }, (_, seq) => w1Output(seq)).filter(Boolean);
  const feed = `cat /job/w1.jsonl >>${SPOOL}/w1.in`;
  const settled = (records: number) => (now) => now.flows[0]?.ok >= records || now.lastFailure;

  test("W1 runs to its end within 128 MiB", async ({ annotate }) => {
    const { pid } = await apply(copier("w1", { script, resourceLimits: { memoryBytes: MEMORY_BYTES } }));
    const group = await groupOf(pid);
    expect(await sh(`cat ${group}/memory.{max,swap.max,oom.group}`)).toBe(`${MEMORY_BYTES}\n0\n1`);
    await sh(feed);
    const status = await untilStatus("w1", settled(W1_RECORDS));
    expect(status).toMatchObject({ pid, restarts: 0, usage: { oomKills: 0 }, flows: [{ ok: W1_RECORDS, error: 0 }] });
    await annotate(`at most ${Math.ceil(Number(await sh(`cat ${group}/memory.peak`)) / 2 ** 20)} MiB`);
    // The serial line is slow, so only the last outputs cross it.
    expect(Number(await sh(`wc -l <${SPOOL}/w1.out`))).toBe(expected.length);
    const last = (await sh(`tail -n 50 ${SPOOL}/w1.out`)).split("\n");
    expect(last.map((line) => JSON.parse(line))).toEqual(expected.slice(-50));
  });

  test("a plugin past memoryBytes is killed with its group, which comes back, loses nothing and hurts nobody", async () => {
    const neighbour = pidsOf(await untilRunning("kept"));
    const runner = await property("MainPID");
    const before = pidsOf(await untilRunning("w1"));
    await sh(`cp ${SPOOL}/w1.out /job/w1.expected && : >${SPOOL}/w1.out`);
    await write(`${SPOOL}/w1.orders`, `explode ${SPOOL}/w1.out`);
    await sh(feed);

    const { lastFailure } = await untilStatus("w1", (now) => now.lastFailure);
    expect(lastFailure).toMatchObject({
      code: "runner.pipeline_out_of_memory",
      message: expect.stringContaining("memoryBytes"),
    });
    const back = await untilRunning("w1");
    expect(back).toMatchObject({ restarts: 1, usage: { oomKills: 1 }, resourceLimits: { state: "enforced" } });
    expect(pidsOf(back).filter((pid) => before.includes(pid))).toEqual([]);
    const resumed = await untilStatus("w1", ({ flows }) => flows[0].input > 0 && flows[0].pending === 0);
    expect(resumed.flows[0].error).toBe(0);
    await until(`tail -n 1 ${SPOOL}/w1.out`, (line) => line.includes(`"seq":${expected.at(-1).seq}`));
    expect(await sh(`sort /job/w1.expected | comm -23 - <(sort -u ${SPOOL}/w1.out) | wc -l`)).toBe("0");

    expect(await property("MainPID")).toBe(runner);
    expect(pidsOf(await untilRunning("kept"))).toEqual(neighbour);
    await deliver("kept", "beside-the-kill");
    expect(await groups()).toHaveLength(2);
    await remove("w1");
  });
}
