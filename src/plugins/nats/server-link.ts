import { connect, type NatsConnection, type NodeConnectionOptions } from "@nats-io/transport-node";
import { Backoff, Condition, finishesWithin, pause, type PluginContext } from "../../sdk/index.js";
import { describeError } from "./causes.js";
import { connectionOptions, type NatsConfig } from "./config.js";

/** A connection that has lasted this long starts the backoff again. */
const STABLE_MS = 3000;
/** An instance that runs is connected, unless the server is down or slower than this. */
const START_WAIT_MS = 3000;
const GOODBYE_TIMEOUT_MS = 2000;

/** Keeps a connection to a server without end, and says in `health` why there is none. */
export class ServerLink {
  connection: NatsConnection | undefined;
  private readonly changed = new Condition();
  private readonly closing = new AbortController();
  private readonly servers: NodeConnectionOptions[];
  private linkProblem: string | undefined;
  private ownProblem: string | undefined;

  /** `onServerError` learns what the server reports in no other way, such as a publish that is not permitted. */
  constructor(
    private readonly context: PluginContext<NatsConfig>,
    private readonly onServerError?: (error: Error) => void,
  ) {
    this.servers = connectionOptions(context);
  }

  /** Resolves once the first attempt has an outcome, so that a normal start never shows as a problem. */
  async start(): Promise<void> {
    void this.keepConnected();
    const hasOutcome = (): boolean => this.connection !== undefined || this.linkProblem !== undefined;
    await this.changed.untilOrAfter(START_WAIT_MS, hasOutcome);
    if (!hasOutcome()) this.setLinkProblem("connecting to the server");
  }

  /** Waits for a connection. It gives none if `signal` aborts first. */
  async connected(signal: AbortSignal): Promise<NatsConnection | undefined> {
    const notify = (): void => this.changed.notify();
    signal.addEventListener("abort", notify);
    await this.changed.until(() => signal.aborted || this.connection?.isClosed() === false);
    signal.removeEventListener("abort", notify);
    return signal.aborted ? undefined : this.connection;
  }

  /** A problem of the Source or Sink itself, shown while the link has none. */
  reportProblem(problem: string | undefined): void {
    if (problem === this.ownProblem) return;
    this.ownProblem = problem;
    this.context.reportProblem(this.linkProblem ?? problem);
  }

  async close(): Promise<void> {
    this.closing.abort();
    const { connection } = this;
    if (!connection) return;
    // If the flush fails, the server sends the unacknowledged messages again.
    const flushed = connection.flush().catch(() => undefined);
    await finishesWithin(GOODBYE_TIMEOUT_MS, flushed);
    await connection.close();
  }

  private async keepConnected(): Promise<void> {
    const backoff = new Backoff(this.context.retryBackoff);
    while (!this.closing.signal.aborted) {
      let problem: string;
      try {
        this.connection = await this.connectToAny();
        const openedAt = performance.now();
        this.setLinkProblem(undefined);
        void this.watchErrors(this.connection);
        const error = await this.connection.closed();
        problem = `lost the server: ${error ? describeError(error) : "it closed the connection"}`;
        if (performance.now() - openedAt >= STABLE_MS) backoff.reset();
      } catch (error) {
        problem = `cannot connect to the server: ${error ? describeError(error) : "it closed the connection"}`;
      }
      this.connection = undefined;
      if (!this.closing.signal.aborted) this.setLinkProblem(problem);
      await pause(backoff.nextDelayMs(), this.closing.signal);
    }
  }

  /** Starts at a random server, so that a fleet spreads over the cluster. Throws the last one's error. */
  private async connectToAny(): Promise<NatsConnection> {
    const { servers } = this;
    const first = Math.floor(Math.random() * servers.length);
    for (let tried = 1; ; tried++) {
      try {
        return await connect(servers[(first + tried) % servers.length]);
      } catch (error) {
        if (tried === servers.length) throw error;
      }
    }
  }

  private async watchErrors(connection: NatsConnection): Promise<void> {
    for await (const status of connection.status()) if (status.type === "error") this.onServerError?.(status.error);
  }

  private setLinkProblem(problem: string | undefined): void {
    this.linkProblem = problem;
    this.context.reportProblem(problem ?? this.ownProblem);
    this.changed.notify();
  }
}
