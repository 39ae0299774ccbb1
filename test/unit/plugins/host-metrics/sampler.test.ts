import { expect, onTestFinished, test, vi } from "vitest";
import { PARTS } from "../../../../src/plugins/host-metrics/parts.js";
import { Sampler } from "../../../../src/plugins/host-metrics/sampler.js";
import { PayloadReader } from "../../../../src/sdk/index.js";

test("a part that hangs is named, holds up no other, and is not asked again", async () => {
  vi.useFakeTimers();
  const disks = vi.spyOn(PARTS.disks, "collect").mockReturnValue(new Promise(() => {}));
  vi.spyOn(PARTS.memory, "collect").mockResolvedValue([new Uint8Array()]);
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const sampler = new Sampler(["memory", "disks"]);
  const [first] = await Promise.all([sampler.sample(), vi.advanceTimersByTimeAsync(5000)]);

  for (const { payload, problem } of [first, await sampler.sample()]) {
    const reader = new PayloadReader(payload);
    expect(Array.from({ length: 4 }, () => reader.nextField())).toEqual([1, 2, PARTS.memory.field, 0]);
    expect(problem).toBe("cannot sample disks: the system does not answer");
  }
  expect(disks).toHaveBeenCalledOnce();
});
