import { finishesWithin } from "../../platform/waiting.js";
import type { ChannelMeasurements, Measurements } from "../../protocol/pipeline-messages.js";
import type { PipelineProcess } from "../supervisor/pipeline-process.js";
import { CpuMeter } from "./cpu-meter.js";

export interface ProcessReading {
  readonly processInstanceId: string;
  readonly cpuCores: number;
  readonly residentBytes: number;
}

export interface Reading extends ProcessReading {
  readonly plugins: readonly (ProcessReading & { readonly instanceId: string })[];
  readonly channels: readonly ChannelMeasurements[];
}

/** The part of a time limit that plugins get, so that a silent one does not hide its Pipeline. */
const PLUGIN_SHARE = 0.5;

/** Measures one Pipeline process on demand. Callers share a request, so a silent process collects no backlog. */
export class ProcessProbe {
  latest: Reading | undefined;

  /** By time limit. */
  private readonly asked = new Map<number, { at: number; answer: Promise<Reading | undefined> }>();
  private readonly meter: CpuMeter;
  private pluginMeters = new Map<string, CpuMeter>();

  constructor(readonly process: PipelineProcess) {
    this.meter = new CpuMeter(process.startedAt);
  }

  /** Undefined if the process does not answer in time. */
  async read(timeoutMs: number): Promise<Reading | undefined> {
    const { at, answer } = this.asked.get(timeoutMs) ?? this.ask(timeoutMs);
    const leftMs = at + timeoutMs - performance.now();
    return leftMs > 0 && (await finishesWithin(leftMs, answer)) ? answer : undefined;
  }

  private ask(timeoutMs: number): { at: number; answer: Promise<Reading | undefined> } {
    const answer = this.process
      .request({ kind: "measure", includePlugins: true, pluginTimeoutMs: Math.ceil(timeoutMs * PLUGIN_SHARE) })
      .then(
        (measurements) => (this.latest = this.readingOf(measurements)),
        () => undefined,
      )
      .finally(() => this.asked.delete(timeoutMs));
    const question = { at: performance.now(), answer };
    this.asked.set(timeoutMs, question);
    return question;
  }

  private readingOf({ process, plugins, channels }: Measurements): Reading {
    const meters = new Map<string, CpuMeter>();
    const pluginReadings = plugins.map(({ instanceId, processInstanceId, cpuSeconds, residentBytes }) => {
      const meter = this.pluginMeters.get(processInstanceId) ?? new CpuMeter(this.process.startedAt);
      meters.set(processInstanceId, meter);
      return { instanceId, processInstanceId, residentBytes, cpuCores: meter.read(cpuSeconds) };
    });
    this.pluginMeters = meters;
    return {
      processInstanceId: this.process.instanceId,
      cpuCores: this.meter.read(process.cpuSeconds),
      residentBytes: process.residentBytes,
      plugins: pluginReadings,
      channels,
    };
  }
}
