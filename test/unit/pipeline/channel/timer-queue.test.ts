import fc from "fast-check";
import { expect, test } from "vitest";
import { TimerQueue } from "../../../../src/pipeline/channel/timer-queue.js";

test("the first timer is the one with the earliest deadline, and of equals the one set first", () => {
  const step = fc.record({
    kind: fc.constantFrom("set", "set", "clear", "fire"),
    id: fc.nat(20).map(String),
    dueAt: fc.nat(60).map((tenths) => tenths / 10),
  });
  const property = fc.property(fc.array(step, { maxLength: 150, size: "max" }), (steps) => {
    const queue = new TimerQueue();
    let model: { id: string; dueAt: number }[] = [];
    for (const { kind, id, dueAt } of steps) {
      const target = kind === "fire" ? (model[0]?.id ?? id) : id;
      model = model.filter((timer) => timer.id !== target);
      if (kind === "set") {
        queue.set(id, dueAt);
        model = [...model, { id, dueAt }].sort((a, b) => Math.floor(a.dueAt) - Math.floor(b.dueAt));
      } else queue.delete(target);
      expect([queue.first?.id, queue.first?.dueAt, queue.has(target)]).toEqual([
        model[0]?.id,
        model[0]?.dueAt,
        kind === "set",
      ]);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});
