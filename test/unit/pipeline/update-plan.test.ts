import fc from "fast-check";
import { expect, test } from "vitest";
import { planUpdate } from "../../../src/pipeline/update-plan.js";

const INHERITED = { MODE: "inherited" };
const IDS = ["a", "b", "c", "d"];
const rarely = <T>(usual: T, other: T) => fc.nat(5).map((roll) => (roll === 0 ? other : usual));

const instance = fc.record({
  exactVersion: rarely("1.0.0", "2.0.0"),
  configJson: rarely("{}", "[]"),
  argument: rarely("-x", "-y"),
  mode: fc.constantFrom(undefined, undefined, "inherited", "inherited", "other"),
});
const flow = (id: string, source: string) =>
  fc.record({
    id: fc.constant(id),
    source: rarely(source, `${source}2`),
    sinks: fc.oneof(fc.constant(["c"]), fc.shuffledSubarray(IDS, { minLength: 1 })),
    script: rarely("one", "two"),
    channelCount: rarely(1, 2),
    maxPendingRecords: rarely(100, 10),
    maxRecordBytes: rarely(1024, 2048),
    delivery: rarely("at-least-once", "at-most-once"),
  });
const spec = fc
  .tuple(flow("f", "a"), fc.option(flow("g", "b")), fc.array(instance, { minLength: 6, maxLength: 6 }))
  .map(([first, second, settings]) => {
    const flows = second ? [first, second] : [first];
    const instances = [...IDS, "a2", "b2"]
      .map((id, index) => ({ id, ...settings[index] }))
      .filter(({ id }) => flows.some(({ source, sinks }) => source === id || sinks.includes(id)))
      .map(({ argument, mode, ...rest }) => ({
        ...rest,
        programName: "p",
        command: [argument],
        env: mode ? [["MODE", mode]] : [],
      }));
    return { flows, instances };
  });

/** What a process and a VM would have been started with, stated without the planner's help. */
function processOf({ instances, flows }, id) {
  const { exactVersion, configJson, command, env } = instances.find((each) => each.id === id);
  const read = flows.filter(({ source }) => source === id);
  const windows = read.map((each) => [each.id, each.channelCount, each.maxPendingRecords, each.maxRecordBytes]);
  const isSink = flows.some(({ sinks }) => sinks.includes(id));
  return { exactVersion, configJson, command, env: { ...INHERITED, ...Object.fromEntries(env) }, windows, isSink };
}

function vmOf(document, id) {
  const { script, delivery, sinks, source } = document.flows.find((each) => each.id === id);
  const contracts = Object.fromEntries(sinks.toSorted().map((sink) => [sink, processOf(document, sink).exactVersion]));
  return { script, delivery, contracts, source, sourceProcess: processOf(document, source) };
}

test("following the plans leaves exactly each Document running, and touches only what differs", () => {
  const property = fc.property(fc.array(spec, { minLength: 2, maxLength: 6 }), (documents) => {
    let applied = { instances: [], flows: [] };
    const [processes, vms] = [{}, {}];
    for (const next of documents) {
      const plan = planUpdate(applied, next, INHERITED);
      for (const id of plan.stopInstances) {
        if (next.instances.some((each) => each.id === id)) expect(processOf(next, id)).not.toEqual(processes[id]);
        for (const [flowId] of processes[id].windows) expect(plan.drainFlows).toContain(flowId);
        delete processes[id];
      }
      for (const id of plan.startInstances) {
        expect(processes[id], "two processes of one instance").toBeUndefined();
        processes[id] = processOf(next, id);
      }
      for (const id of plan.prepareFlows) expect(vmOf(next, id)).not.toEqual(vms[id]);
      for (const id of plan.drainFlows) delete vms[id];
      for (const id of plan.prepareFlows) vms[id] = vmOf(next, id);
      for (const id of plan.compatibleSinks) {
        expect(processOf(next, id).exactVersion).toBe(processOf(applied, id).exactVersion);
      }
      expect(processes).toEqual(Object.fromEntries(next.instances.map(({ id }) => [id, processOf(next, id)])));
      expect(vms).toEqual(Object.fromEntries(next.flows.map(({ id }) => [id, vmOf(next, id)])));
      expect(planUpdate(next, next, INHERITED)).toMatchObject({
        stopInstances: [],
        startInstances: [],
        prepareFlows: [],
      });
      applied = next;
    }
  });
  fc.assert(property, { seed: 31, numRuns: 500 });
});
