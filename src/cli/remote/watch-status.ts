import { emitKeypressEvents, type Key } from "node:readline";
import { ApiError, ConnectionError } from "../../client/errors.js";
import type { RunnerClient } from "../../client/runner-client.js";
import { UserError } from "../../platform/errors.js";
import { pause } from "../../platform/waiting.js";
import { connect, type ConnectionOptions } from "../connection.js";
import { TopScreen } from "../output/top-screen.js";
import { readPipelines } from "./pipelines.js";

export interface TopOptions extends ConnectionOptions {
  readonly interval: number;
}

/** The alternate screen, without a cursor or wrapping; and the way back. */
const ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const SILENCE_LIMIT_MS = 5000;

export async function watchStatus(options: TopOptions): Promise<void> {
  const client = await connect(options);
  const screen = new TopScreen(client.address, await readPipelines(client));
  const { stdin, stdout } = process;
  if (!stdin.isTTY || !stdout.isTTY) {
    throw new UserError("`tenon top` needs a terminal. In a script or a pipe, use `tenon status` or its --json.");
  }

  const quitting = new AbortController();
  const draw = (): void => {
    const lines = screen.lines(stdout.columns || 80, stdout.rows || 24);
    if (!quitting.signal.aborted) stdout.write(`\x1b[H${lines.map((line) => `\x1b[2K${line}`).join("\r\n")}`);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => quitting.abort());
  stdout.on("resize", draw).write(ENTER);
  emitKeypressEvents(stdin);
  stdin.setRawMode(true).on("keypress", (_: string, { name = "", ctrl }: Key) => {
    if (name === "q" || (ctrl && (name === "c" || name === "d"))) quitting.abort();
    screen.press(name);
    draw();
  });
  try {
    while (!quitting.signal.aborted) {
      draw();
      await pause(options.interval * 1000, quitting.signal);
      await refresh(screen, client, quitting.signal);
    }
  } finally {
    stdout.write(LEAVE);
    stdin.setRawMode(false).pause();
  }
}

async function refresh(screen: TopScreen, client: RunnerClient, signal: AbortSignal): Promise<void> {
  try {
    screen.show(await readPipelines(client, { signal, silenceLimitMs: SILENCE_LIMIT_MS }));
  } catch (error) {
    if (!(error instanceof ConnectionError || error instanceof ApiError)) throw error;
    screen.showProblem(error.message);
  }
}
