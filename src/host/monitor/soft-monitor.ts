import type { ResourceLimits } from "../../document/document.js";
import { messageOf } from "../../platform/errors.js";
import type { Log } from "../log.js";
import type { ResourceController, ResourceGroup } from "../resource-controller.js";
import { MonitoredGroup, type MonitorSettings, type Sampler } from "./monitored-group.js";
import { readProcessTable, type ProcessTable } from "./process-table.js";

const ROUND_MS = 1000;

/** Watches limits without enforcing them. Listing the host's processes is dear, so one listing serves every Pipeline. */
export class SoftMonitor implements ResourceController, Sampler {
  readonly mode = "monitor";
  private readonly watched = new Set<MonitoredGroup>();
  private nextRound: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: MonitorSettings,
    private readonly log: Log,
    private readonly readTable: () => Promise<ProcessTable> = readProcessTable,
  ) {}

  async createGroup(pipelineId: string, limits: ResourceLimits | undefined): Promise<ResourceGroup> {
    const group = new MonitoredGroup(this.settings, this, this.log.child({ pipelineId }));
    await group.setLimits(limits);
    return group;
  }

  close(): Promise<void> {
    this.watched.clear();
    return Promise.resolve();
  }

  watch(group: MonitoredGroup): void {
    this.watched.add(group);
    this.nextRound ??= this.schedule(0, undefined);
  }

  unwatch(group: MonitoredGroup): void {
    this.watched.delete(group);
  }

  private schedule(delayMs: number, previous: ProcessTable | undefined): NodeJS.Timeout {
    return setTimeout(() => void this.round(previous), delayMs).unref();
  }

  private async round(previous: ProcessTable | undefined): Promise<void> {
    if (this.watched.size === 0) {
      this.nextRound = undefined;
      return;
    }
    let current: ProcessTable | undefined;
    try {
      current = await this.readTable();
      if (previous) for (const group of this.watched) group.sample(previous, current);
    } catch (error) {
      for (const group of this.watched) group.sampleFailed(messageOf(error));
    }
    this.nextRound = this.schedule(ROUND_MS, current);
  }
}
