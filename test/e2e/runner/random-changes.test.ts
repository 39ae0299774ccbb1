import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { idle, waiting } from "../../support/idle-documents.js";
import { isAlive, pidsOf } from "../../support/pids.js";
import { startRunner } from "../../support/runner.js";

const STEPS = Number(process.env.TENON_TEST_STEPS ?? 25);

test("after changes, deletes and kills in a random order, the last Document runs and nothing else is left", async () => {
  const pipeline = { retryBackoff: { initialDelayMs: 10, maximumDelayMs: 50 } };
  const runner = await startRunner({ config: { pipeline, resourceLimits: { mode: "monitor" } } });
  const seen = new Set<number>();
  const deletions: Promise<{ status: number }>[] = [];
  const actions = {
    script: (step: number) => runner.put(idle("p", `-- ${step}`)),
    resize: (step: number) => runner.put(idle("p", "", { resourceLimits: { memoryBytes: 2 ** 30 + step } })),
    broken: () => runner.put(idle("p", "error('no good')")),
    missing: () => runner.put(waiting("p")),
    kill: (_step: number, { pid }) => pid && isAlive(pid) && process.kill(pid, "SIGKILL"),
    // The next action comes while this Pipeline still drains.
    async delete(_step: number, { documentEtag }) {
      const headers = documentEtag && { "if-match": documentEtag };
      if (!headers) return;
      deletions.push(runner.request("DELETE", "/documents/p?purge=true", { headers }));
      await runner.untilStatus("p", (now) => now.error);
    },
  };

  const plan = fc.tuple(fc.constantFrom(...Object.keys(actions)), fc.nat(300));
  for (const [step, [action, gapMs]] of fc.sample(plan, { seed: 11, numRuns: STEPS, unbiased: true }).entries()) {
    const status = await runner.status("p");
    if (status.pid) for (const pid of pidsOf(status).filter(Boolean)) seen.add(pid);
    await actions[action](step, status);
    // This waits for nothing: it lets the next action meet the supervisor in any of its steps.
    await setTimeout(gapMs);
  }

  const last = await runner.apply(idle("p", "-- last"));
  for (const { status } of await Promise.all(deletions)) expect(status).toBe(204);
  expect([...seen].filter((pid) => isAlive(pid) && !pidsOf(last).includes(pid))).toEqual([]);
  expect(readdirSync(join(runner.stateDirectory, "sockets"))).toHaveLength(1);
  expect(runner.output.stderr).not.toMatch(/spawn_failed|timed_out|Cannot|A request failed/);
  expect((await runner.stop()).status).toBe(0);
});
