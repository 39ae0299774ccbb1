import { expect, onTestFinished, test, vi } from "vitest";
import { ProcessProbe } from "../../../src/runner/observe/process-probe.js";

test.each([
  [1000, 10_000],
  [10_000, 1000],
])("callers that share a request each keep their own time limit: %i ms, then %i ms", async (...limits) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const measurements = { process: { cpuSeconds: 0, residentBytes: 7 }, plugins: [], channels: [] };
  const request = vi.fn(() => new Promise((resolve) => setTimeout(resolve, 3000, measurements)));
  const probe = new ProcessProbe({ startedAt: 0, request } as never);

  const readings = Promise.all(limits.map((timeoutMs) => probe.read({ timeoutMs, includePlugins: true })));
  await vi.advanceTimersByTimeAsync(3000);
  expect((await readings).map((reading) => reading?.residentBytes)).toEqual(
    limits.map((limit) => (limit > 3000 ? 7 : undefined)),
  );
  expect(request).toHaveBeenCalledOnce();
});
