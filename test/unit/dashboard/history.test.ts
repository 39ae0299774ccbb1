import { expect, test } from "vitest";
import { extendHistory, interruptHistory, NO_HISTORY } from "../../../src/dashboard/state/history.js";
import { flowStatus, pipelineStatus } from "../../support/statuses.js";

const reading = (second: number, pid = 1) => ({
  at: second * 1000,
  pipelines: [pipelineStatus({ pid, flows: [flowStatus({ input: second * 10 })] })],
});

test("a page left open keeps five minutes, and forgets a Pipeline that is gone", () => {
  let history = NO_HISTORY;
  for (let second = 0; second < 1000; second++) history = extendHistory(history, reading(second));
  expect([history.byPipeline.get("copy")!.length, history.total.length, history.recent.length]).toEqual([301, 301, 4]);
  expect(history.rates.get("copy")?.input).toBe(10);
  expect(extendHistory(history, { at: 1e6, pipelines: [] }).byPipeline.size).toBe(0);
});

test("a restart or a lost connection leaves a gap, never a made-up rate", () => {
  let history = [reading(0), reading(1), reading(2, 2), reading(3, 2)].reduce(extendHistory, NO_HISTORY);
  history = interruptHistory(interruptHistory(history, 4000), 5000);
  expect(history.rates.size).toBe(0);
  history = [reading(60, 2), reading(61, 2)].reduce(extendHistory, history);
  const rates = history.byPipeline.get("copy")!.map(({ input }) => input ?? "gap");
  expect(rates).toEqual(["gap", 10, "gap", 10, "gap", "gap", 10]);
});
