import { Backoff } from "../../platform/backoff.js";
import { messageOf } from "../../platform/errors.js";
import { pause } from "../../platform/waiting.js";
import type { Batch, Sink } from "../plugin.js";
import type { PluginRuntime } from "../plugin-runtime.js";

export const REFUSED_CODE = "sink.refused";
/** A destination's `Retry-After` is honoured up to here. */
const MAX_RETRY_AFTER_MS = 3_600_000;

const Mark = { Open: 0, Storing: 1, Done: 2 } as const;

/** The channel that a delivery belongs to. */
export interface DeliveryOwner {
  readonly flowId: string;
  readonly channelIndex: number;
  readonly sink: Sink;
  readonly runtime: PluginRuntime;
  readonly abandoned: AbortSignal;
  /** More of the delivery's first records are done. */
  progressed(): void;
  /** Says why the delivery is being tried again, or undefined once it is over. */
  setFailure(delivery: Delivery, problem: string | undefined): void;
}

/** One batch of outputs, written until each is delivered, stored as a dead letter or dropped. */
export class Delivery {
  /** How many of its first records are done, and how many of those the Pipeline has been told of. */
  donePrefix = 0;
  released = 0;
  private marks: Uint8Array | undefined;
  private readonly stores: Promise<void>[] = [];

  constructor(
    readonly records: readonly Uint8Array[],
    private readonly owner: DeliveryOwner,
  ) {}

  /** Resolves once the records' bytes are no longer in use. */
  async run(): Promise<void> {
    const { owner } = this;
    let backoff: Backoff | undefined;
    for (let indexes: number[] | undefined; !owner.abandoned.aborted; indexes = this.openIndexes()) {
      const doneBefore = this.donePrefix;
      try {
        await this.attempt(indexes);
        break;
      } catch (error) {
        owner.setFailure(this, messageOf(error));
        backoff ??= new Backoff(owner.runtime.sdk.retryBackoff);
        if (this.donePrefix > doneBefore) backoff.reset();
        const asked = (error as { retryAfterMs?: unknown } | null)?.retryAfterMs;
        const askedMs = typeof asked === "number" && asked > 0 ? Math.min(asked, MAX_RETRY_AFTER_MS) : 0;
        await pause(Math.max(askedMs, backoff.nextDelayMs()), owner.abandoned);
      }
    }
    if (backoff) owner.setFailure(this, undefined);
    if (this.stores.length > 0) await Promise.all(this.stores);
  }

  /** Writes the records at `indexes`, or all of them. Throws if any must be written again. */
  private async attempt(indexes: readonly number[] | undefined): Promise<void> {
    if (indexes?.length === 0) return;
    const { flowId, channelIndex, sink, abandoned } = this.owner;
    const records = indexes?.map((index) => this.records[index]!) ?? this.records;
    const again = new Map<number, string>();
    let isCurrent = true;
    const indexOf = (index: number): number => {
      if (records[index] === undefined) throw new RangeError(`the batch has no record ${index}`);
      return indexes ? indexes[index]! : index;
    };
    const batch: Batch = {
      flowId,
      channelIndex,
      records,
      delivered: (index) => {
        if (isCurrent) this.mark(indexOf(index), Mark.Done);
      },
      refuse: (index, cause) => {
        if (isCurrent && !this.dispose(indexOf(index), cause)) again.set(indexOf(index), cause);
      },
    };
    try {
      await sink.write(batch, abandoned);
    } finally {
      isCurrent = false;
    }
    // A Sink may answer the abandonment by returning early, so only its marks count then.
    if (abandoned.aborted) return;
    if (!this.marks && again.size === 0) this.donePrefix = this.records.length;
    else for (const index of this.openIndexes()) if (!again.has(index)) this.mark(index, Mark.Done);
    if (again.size > 0) throw new Error(`a record was refused, and is tried again: ${again.values().next().value}`);
  }

  /** Applies the failure policy to a refused record. False if it is to be tried again. */
  private dispose(index: number, message: string): boolean {
    const { flowId, channelIndex, sink, runtime } = this.owner;
    const policy = sink.failurePolicy;
    if (!policy || policy.onError === "retry") return false;
    if (this.marks && this.marks[index] !== Mark.Open) return true;
    if (policy.onError === "drop") {
      runtime.reporter.countDropped(1);
      this.mark(index, Mark.Done);
      return true;
    }
    this.mark(index, Mark.Storing);
    const origin = { interface: "sink", flowId, channelIndex, cause: { code: REFUSED_CODE, message } } as const;
    const stored = runtime.deadLetters.add(origin, this.records[index]!, policy);
    this.stores.push(stored.then((isStored) => (isStored ? this.mark(index, Mark.Done) : undefined)));
    return true;
  }

  private mark(index: number, mark: number): void {
    const marks = (this.marks ??= new Uint8Array(this.records.length));
    marks[index] = mark;
    if (index !== this.donePrefix || mark !== Mark.Done) return;
    while (marks[this.donePrefix] === Mark.Done) this.donePrefix++;
    this.owner.progressed();
  }

  private openIndexes(): number[] {
    return [...this.records.keys()].filter((index) => (this.marks?.[index] ?? Mark.Open) === Mark.Open);
  }
}
