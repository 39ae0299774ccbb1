import { delayAfter } from "../../platform/backoff.js";
import { Condition } from "../../platform/waiting.js";
import { OK, type Result } from "../../protocol/frames.js";
import { isScriptFailure, type SourceBinding } from "../../protocol/plugin-messages.js";
import type { Resender } from "../dead-letters/replay.js";
import type { FailurePolicy, Source, SourceContext } from "../plugin.js";
import { pluginContext, type PluginRuntime } from "../plugin-runtime.js";
import { KeptRecord, SourceChannel, type ChannelOwner, type Failure } from "./source-channel.js";

const MAX_SCRIPT_FAILURES = 5;

/** The ticket of a dead letter that is being replayed. */
class Replayed {
  constructor(readonly settle: (result: Result) => void) {}
}

type AnyTicket<Ticket> = Ticket | Replayed;

/** Runs a Source: gives it its channels, applies its failure policy, and takes it through a stop. */
export class SourceDriver<Config, Ticket> implements ChannelOwner<AnyTicket<Ticket>> {
  private source!: Source<Ticket>;
  private readonly channels: SourceChannel<AnyTicket<Ticket>>[];
  private readonly changed = new Condition();
  private readonly stopping = new AbortController();
  private isStopping = false;
  private reading: Promise<void> | undefined;
  private hasEnded = false;
  /** The Source's records that it has not had back. */
  private openRecords = 0;
  /** Those of them that have failed, and that `onError` says to keep trying. */
  private recordsInRetry = 0;

  constructor(
    private readonly runtime: PluginRuntime<Config>,
    private readonly binding: SourceBinding,
  ) {
    this.channels = Array.from({ length: binding.channelCount }, (_, index) => new SourceChannel(index, binding, this));
    runtime.deadLetters.unblocked = () => this.changed.notify();
  }

  async create(
    factory: (context: SourceContext<Config, Ticket>) => Source<Ticket> | Promise<Source<Ticket>>,
  ): Promise<void> {
    const { channelCount, maxPendingRecords, maxRecordBytes } = this.binding;
    const hasRoom = (channel: number): boolean =>
      this.channel(channel).hasRoom() && !this.runtime.deadLetters.isBlocked;
    const hasAnyRoom = (): boolean => this.channels.some(({ index }) => hasRoom(index));
    this.source = await factory({
      ...pluginContext(this.runtime, "source"),
      channelCount,
      maxPendingRecords,
      maxRecordBytes,
      hasRoom,
      waitForRoom: (channel) =>
        this.changed.until(() => this.isStopping || (channel === undefined ? hasAnyRoom() : hasRoom(channel))),
      submit: (channel, payload, ticket) => {
        this.submit(this.channel(channel), payload, ticket);
        this.openRecords++;
      },
    });
    this.runtime.reporter.set({ window: this.source.window });
  }

  /** Reading begins once every channel is connected. */
  connect(channelIndex: number, socket: string): void {
    this.channel(channelIndex).connect(socket);
    if (!this.isStopping && this.channels.every(({ isConnected }) => isConnected)) this.reading = this.read();
  }

  async stopReading(): Promise<void> {
    this.isStopping = true;
    this.stopping.abort();
    this.changed.notify();
    await this.reading;
    for (const channel of this.channels) channel.end();
    this.changed.notify();
  }

  /** Takes the last results, which the Pipeline sends before it closes each channel. */
  async finishChannels(): Promise<void> {
    await this.stopReading();
    for (const channel of this.channels) if (!channel.isConnected) channel.close();
    await this.changed.until(() => this.channels.every(({ isClosed }) => isClosed));
  }

  async close(): Promise<void> {
    await this.changed.until(() => this.openRecords === 0);
    await this.source.close?.();
  }

  readonly resend: Resender = ({ channelIndex }, payload) =>
    new Promise((resolve) => {
      const ticket = new Replayed((result) => resolve(result.status === "OK" ? undefined : result.cause));
      this.submit(this.channels[channelIndex % this.channels.length] ?? this.channel(0), payload, ticket);
    });

  settle(ticket: AnyTicket<Ticket>, result: Result = OK): void {
    if (ticket instanceof Replayed) return ticket.settle(result);
    this.openRecords--;
    this.source.settle(ticket, result);
  }

  succeed(record: KeptRecord<AnyTicket<Ticket>>): void {
    if (record.errors > 0 && --this.recordsInRetry === 0) this.runtime.reporter.setProblem("retry", undefined);
    this.settle(record.ticket);
  }

  fail(channel: SourceChannel<AnyTicket<Ticket>>, record: KeptRecord<AnyTicket<Ticket>>, failure: Failure): void {
    const isReplayed = record.ticket instanceof Replayed;
    const policy = this.source.failurePolicy;
    if (failure.status === "RETRY" && isScriptFailure(failure.cause)) record.scriptFailures++;
    const isHopeless = failure.status === "ERROR" || record.scriptFailures >= MAX_SCRIPT_FAILURES;
    if (isReplayed ? isHopeless : !policy) this.settle(record.ticket, failure);
    else if (!isHopeless || policy?.onError === "retry") this.retry(channel, record, failure, isHopeless);
    else if (policy?.onError === "drop") {
      this.runtime.reporter.countDropped(1);
      this.settle(record.ticket);
    } else void this.store(channel, record, failure, policy!);
    if (channel.isEnding) this.progressed();
  }

  progressed(): void {
    if (this.hasEnded) this.runtime.reporter.set({ ended: { openRecords: this.openRecords } });
    this.changed.notify();
  }

  private channel(index: number): SourceChannel<AnyTicket<Ticket>> {
    const channel = this.channels[index];
    if (!channel) throw new RangeError(`there is no channel ${index}; they go from 0 to ${this.channels.length - 1}`);
    return channel;
  }

  private async read(): Promise<void> {
    await this.source.read(this.stopping.signal);
    this.hasEnded = !this.isStopping;
    this.progressed();
  }

  private submit(channel: SourceChannel<AnyTicket<Ticket>>, payload: Uint8Array, ticket: AnyTicket<Ticket>): void {
    const { maxRecordBytes } = this.binding;
    if (payload.length <= maxRecordBytes) return channel.submit(payload, ticket);
    const record = new KeptRecord(ticket, new Uint8Array(payload));
    const message = `the record has ${payload.length} bytes, over the Flow's maxRecordBytes of ${maxRecordBytes}`;
    const release = channel.occupy(record, 1);
    queueMicrotask(() => {
      release();
      this.fail(channel, record, { status: "ERROR", cause: { code: "ingress.record_too_large", message } });
      this.progressed();
    });
  }

  private retry(
    channel: SourceChannel<AnyTicket<Ticket>>,
    record: KeptRecord<AnyTicket<Ticket>>,
    { cause }: Failure,
    isHopeless: boolean,
  ): void {
    const giveBack = (): void => this.settle(record.ticket, { status: "RETRY", cause });
    if (channel.isEnding) return giveBack();
    if (isHopeless) {
      if (record.errors++ === 0) this.recordsInRetry++;
      this.runtime.reporter.setProblem(
        "retry",
        `paused on a record that fails, as onError is "retry": ${cause.message}`,
      );
    }
    if (record.payload.length <= this.binding.maxRecordBytes) {
      return channel.resend(record, delayAfter(this.runtime.sdk.retryBackoff, record.errors + record.scriptFailures));
    }
    // Only an update can let it through, and that restarts the Source.
    channel.occupy(record, this.binding.maxPendingRecords);
    void this.changed
      .until(() => channel.isEnding)
      .then(giveBack)
      .then(() => this.progressed());
  }

  private async store(
    channel: SourceChannel<AnyTicket<Ticket>>,
    record: KeptRecord<AnyTicket<Ticket>>,
    { cause }: Failure,
    policy: FailurePolicy,
  ): Promise<void> {
    const origin = { interface: "source", flowId: this.binding.flowId, channelIndex: channel.index, cause } as const;
    const release = channel.occupy(record, 1);
    const isStored = await this.runtime.deadLetters.add(origin, record.payload, policy);
    release();
    this.settle(record.ticket, isStored ? OK : { status: "RETRY", cause });
    this.progressed();
  }
}
