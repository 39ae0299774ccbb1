// Node has no datagram Unix sockets, so systemd is told through its own `systemd-notify`.
import { execFile } from "node:child_process";
import type { Log } from "./log.js";

/** Neither method rejects. Both do nothing unless systemd started this process with `Type=notify`. */
export interface ServiceNotifier {
  /** Says that the socket answers, and feeds the watchdog from the event loop from then on. */
  ready(): Promise<void>;
  stopping(): Promise<void>;
}

const PINGS_PER_WATCHDOG_PERIOD = 3;
const NOTIFY_TIMEOUT_MS = 30_000;

/** Takes systemd's variables out of `env`, so call it before any child starts: none may speak for the service. */
export function createServiceNotifier(log: Log, env: NodeJS.ProcessEnv = process.env): ServiceNotifier {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, PATH } = env;
  for (const name of ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"]) delete env[name];

  const notify = (assignment: string): Promise<void> =>
    new Promise<void>((resolve, reject) => {
      if (!NOTIFY_SOCKET) return resolve();
      const options = { env: { NOTIFY_SOCKET, PATH }, timeout: NOTIFY_TIMEOUT_MS };
      execFile("systemd-notify", [assignment], options, (error: Error | null) => (error ? reject(error) : resolve()));
    }).catch((error: Error) => log.warn(`cannot send ${assignment} to systemd: ${error.message.trim()}`));

  return {
    ready() {
      const periodMs = Number(WATCHDOG_USEC) / 1000;
      if (periodMs > 0) setInterval(() => void notify("WATCHDOG=1"), periodMs / PINGS_PER_WATCHDOG_PERIOD).unref();
      return notify("READY=1");
    },
    stopping: () => notify("STOPPING=1"),
  };
}
