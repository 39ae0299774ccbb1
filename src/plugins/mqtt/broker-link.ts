import type { IConnectPacket } from "mqtt-packet";
import { Backoff, Condition, pause, type PluginContext } from "../../sdk/index.js";
import type { ClientSettings } from "./config.js";
import { Connection, type ConnectionListener, type Ending } from "./connection.js";
import { SESSION_TAKEN_OVER } from "./reasons.js";

/** An instance that runs is connected and subscribed, unless the broker is down or slower than this. */
const START_WAIT_MS = 3000;
/** A connection that has lasted this long starts the backoff again. */
const STABLE_MS = 3000;
/** A takeover stays in `health` until a connection has lasted this long, since each rival wins in turn. */
const UNCONTESTED_MS = 10_000;
/** Hang-ups further apart than this are taken as unrelated. */
const RELATED_MS = 60_000;

const TAKEOVER_MEND = "give each instance its own clientIdPrefix, or set clientIdHostname";
const TAKEOVER = `client id takeover: another client has connected with the same client id; ${TAKEOVER_MEND}`;
const LIKELY_TAKEOVER = `the broker keeps hanging up, as in a client id takeover by another client; ${TAKEOVER_MEND}`;

export interface LinkListener extends ConnectionListener {
  session(): Pick<IConnectPacket, "clean" | "properties">;
  /** A connection, or an attempt at one, has ended. */
  closed(ending: Ending): void;
}

/** Keeps a connection to the broker without end, and says in `health` why there is none. */
export class BrokerLink {
  private readonly closing = new AbortController();
  private connection: Connection | undefined;
  private linkProblem: string | undefined = "connecting to the broker";
  private ownProblem: string | undefined;
  private takeover: string | undefined;
  private hangUps = 0;
  private readonly changed = new Condition();
  private hasFailed = false;
  private isStarting = true;

  constructor(
    private readonly context: PluginContext<unknown>,
    private readonly settings: ClientSettings,
    private readonly listener: LinkListener,
  ) {}

  /** Resolves once the first attempt has an outcome, so that a normal start never shows as a problem. */
  async start(isReady = (): boolean => true): Promise<void> {
    void this.keepConnected();
    await this.changed.untilOrAfter(START_WAIT_MS, () => this.hasFailed || (!this.linkProblem && isReady()));
    this.isStarting = false;
    this.report();
  }

  /** A problem of the Source or Sink itself, shown while the link has none. */
  reportProblem(problem: string | undefined): void {
    this.ownProblem = problem;
    this.report();
  }

  /** The latest hang-ups had a cause other than a takeover. */
  explainHangUps(): void {
    this.hangUps = 0;
    this.takeover = undefined;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.connection?.close();
  }

  private async keepConnected(): Promise<void> {
    const backoff = new Backoff(this.context.retryBackoff);
    while (!this.closing.signal.aborted) {
      const { ending, lastedMs } = await this.connectOnce();
      if (this.closing.signal.aborted) return;
      this.takeover = this.recogniseTakeover(ending, lastedMs);
      const failure = lastedMs === undefined ? "cannot connect to the broker" : "lost the broker";
      this.linkProblem = `${failure}: ${ending.cause}`;
      this.hasFailed = true;
      this.listener.closed(ending);
      this.report();
      if (lastedMs !== undefined && lastedMs >= STABLE_MS) backoff.reset();
      await pause(backoff.nextDelayMs(), this.closing.signal);
    }
  }

  private async connectOnce(): Promise<{ ending: Ending; lastedMs: number | undefined }> {
    let openedAt: number | undefined;
    let uncontested: NodeJS.Timeout | undefined;
    const { listener } = this;
    const events: ConnectionListener = {
      opened: (connection, connack) => {
        openedAt = performance.now();
        this.linkProblem = undefined;
        uncontested = setTimeout(() => {
          this.takeover = undefined;
          this.report();
        }, UNCONTESTED_MS);
        listener.opened(connection, connack);
        this.report();
      },
      publishPacket: listener.publishPacket.bind(listener),
      caughtUp: listener.caughtUp?.bind(listener),
      controlPacket: listener.controlPacket?.bind(listener),
    };
    this.connection = new Connection(this.settings, listener.session(), events);
    const ending = await this.connection.ended;
    clearTimeout(uncontested);
    return { ending, lastedMs: openedAt === undefined ? undefined : performance.now() - openedAt };
  }

  /** Few brokers announce a takeover. Its sign is a broker that accepts each connection and soon hangs up again. */
  private recogniseTakeover(ending: Ending, lastedMs: number | undefined): string | undefined {
    if (lastedMs === undefined || !ending.unexplained) this.hangUps = 0;
    else this.hangUps = lastedMs < RELATED_MS ? this.hangUps + 1 : 1;
    if (ending.reasonCode === SESSION_TAKEN_OVER) return TAKEOVER;
    return this.hangUps >= 2 ? LIKELY_TAKEOVER : undefined;
  }

  private report(): void {
    if (this.isStarting) this.changed.notify();
    else this.context.reportProblem(this.takeover ?? this.linkProblem ?? this.ownProblem);
  }
}
