import { expect, test } from "vitest";
import { SinkWatch } from "../../../src/pipeline/sink-watch.js";

test("a Sink is named once it has released nothing for 30 s with outputs waiting, until it releases one", () => {
  const watch = new SinkWatch();
  const at = (seconds, unreleased, released) =>
    watch.assess("main", [{ sinks: [{ instanceId: "out", unreleased, released }] }], seconds * 1000);
  expect([at(0, 0, 0), at(60, 5, 0), at(89, 9, 0)]).toEqual([[], [], []]);
  expect(at(90, 9, 0)).toEqual([{ code: "flow_awaiting_sink", message: expect.stringContaining('Sink "out"') }]);
  expect(at(91, 9, 1)).toEqual([]);
});
