import { pino, type DestinationStream, type Logger } from "pino";
import { readableLine } from "./log-text.js";

export type Log = Logger;

export interface LogSettings {
  readonly level: string;
  readonly file?: string;
  readonly maxFileBytes: number;
  readonly maxFiles: number;
}

const MAX_UNWRITTEN_BYTES = 1024 * 1024;

/** The Runner's log. Lines are written as they come, so it needs no closing, and a failed write never throws. */
export async function createLog(settings: LogSettings, readable: boolean = process.stderr.isTTY): Promise<Log> {
  const { level, file } = settings;
  let destination = standardError(readable);
  if (file !== undefined) {
    const { openLogFile } = await import("./log-file.js");
    destination = await openLogFile({ ...settings, file }, logTo(destination, "error"));
  }
  return logTo(destination, level);
}

function logTo(destination: DestinationStream, level: string): Log {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination);
}

function standardError(readable: boolean): DestinationStream {
  const { stderr } = process;
  const coloured = stderr.isTTY && stderr.hasColors();
  // A reader that went away must not stop the Pipelines.
  stderr.on("error", () => undefined);
  return {
    write(line) {
      if (stderr.writableLength < MAX_UNWRITTEN_BYTES) stderr.write(readable ? readableLine(line, coloured) : line);
    },
  };
}
