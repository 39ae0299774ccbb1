import { setTimeout } from "node:timers/promises";
import { ApiError } from "../../src/client/errors.js";
import { until } from "../support/daemon.js";
import type { Variant } from "./document.js";
import type { Random } from "./random.js";
import { FLOWS } from "./records.js";
import type { Subject } from "./subject.js";

export interface Fault {
  readonly name: string;
  /** Its share of the faults. The Runner and the Pipeline must live long enough for a leak to show. */
  readonly weight: number;
  /** Returns without waiting for the recovery. */
  inject(subject: Subject, random: Random): Promise<void>;
}

/** Signals the Pipeline or an instance as soon as it has a process, and returns that process's id. */
async function strike(subject: Subject, instanceId: string | undefined, signal: NodeJS.Signals): Promise<number> {
  let pid: number | undefined;
  await subject.untilStatus(`a process of ${instanceId ?? "the Pipeline"}`, (status) => {
    pid = instanceId === undefined ? status.pid : status.pluginInstances.find(({ id }) => id === instanceId)?.pid;
    return subject.signal(pid, signal);
  });
  return pid!;
}

async function kill(subject: Subject, instanceId?: string): Promise<void> {
  const pid = await strike(subject, instanceId, "SIGKILL");
  await until("the process to die", () => !subject.signal(pid, "SIGKILL"), { intervalMs: 1 });
}

function withScriptEnd(variant: Variant, random: Random, lua: string): Variant {
  return { ...variant, scriptEnds: { ...variant.scriptEnds, [FLOWS[random.below(FLOWS.length)]!]: lua } };
}

const FAULTS: readonly Fault[] = [
  { name: "kill a Source", weight: 4, inject: (subject, random) => kill(subject, FLOWS[random.below(FLOWS.length)]) },
  { name: "kill the Sink", weight: 4, inject: (subject) => kill(subject, "output") },
  { name: "kill the Pipeline", weight: 2, inject: (subject) => kill(subject) },
  {
    name: "kill the Runner",
    weight: 1,
    async inject(subject) {
      await subject.daemon.stop("SIGKILL");
      await subject.startRunner();
    },
  },
  {
    name: "pause the Sink",
    weight: 3,
    async inject(subject, random) {
      // One pause in eight outlasts the time that an update gives a Sink.
      const pauseMs = random.below(8) === 0 ? 2500 : 20 + random.below(400);
      const pid = await strike(subject, "output", "SIGSTOP");
      void setTimeout(pauseMs).then(() => subject.signal(pid, "SIGCONT"));
    },
  },
  {
    name: "update a script",
    weight: 3,
    inject: (subject, random) => subject.save(withScriptEnd(subject.variant, random, `version = ${random.below(1e9)}`)),
  },
  {
    name: "update an instance or a window",
    weight: 3,
    inject(subject, random) {
      const { variant } = subject;
      const changes = [
        { sourceEnv: String(random.below(1e9)) },
        { sinkConfig: { path: "out.txt", sync: !variant.sinkConfig.sync } },
        { window: 50 + random.below(500) },
      ];
      return subject.save({ ...variant, ...changes[random.below(changes.length)] });
    },
  },
  {
    name: "send an update that cannot run",
    weight: 2,
    inject(subject, random) {
      const { variant } = subject;
      const broken = [
        withScriptEnd(variant, random, "error('broken')"),
        { ...variant, sinkConfig: { path: "", sync: true } },
      ];
      return subject.save(broken[random.below(broken.length)]!, { isBroken: true });
    },
  },
  {
    name: "send an update that cannot be saved",
    weight: 1,
    async inject(subject, random) {
      const outcome = await subject
        .save(withScriptEnd(subject.variant, random, "end end"))
        .catch((error: unknown) => error);
      if (!(outcome instanceof ApiError && outcome.status === 422))
        throw new Error("broken Lua was not refused with 422");
    },
  },
];

export const FAULT_NAMES = FAULTS.map(({ name }) => name);

/** Every fault once, then by weight. Each round is shuffled, so that even a short run has them all. */
export function faultSequence(count: number, random: Random): Fault[] {
  const deck = FAULTS.flatMap((fault) => Array<Fault>(fault.weight).fill(fault));
  const sequence = random.shuffled(FAULTS);
  while (sequence.length < count) sequence.push(...random.shuffled(deck));
  return sequence.slice(0, count);
}
