import { Condition } from "../../platform/waiting.js";
import type { DeadLetter } from "../../protocol/dead-letter.js";
import type { ReplayOutcome } from "../../protocol/pipeline-messages.js";
import type { Notice } from "../../protocol/status.js";
import type { DeadLetterStore } from "./dead-letter-store.js";

const MAX_OPEN_LETTERS = 16_384;
const MAX_OPEN_BYTES = 8 * 1024 * 1024;

/** Sends one letter through again. Resolves with why it failed, or undefined if it succeeded. */
export type Resender = (letter: DeadLetter, payload: Uint8Array) => Promise<Notice | undefined>;

export const STOPPED_CAUSE: Notice = { code: "plugin.stopped", message: "the instance was stopped" };

/**
 * Resends the letters that are stored now, then removes those that succeeded. A crash in between leaves them all,
 * so a replay can repeat a record but never lose one.
 */
export async function replayDeadLetters(
  store: DeadLetterStore,
  resenders: Readonly<Record<DeadLetter["interface"], Resender | undefined>>,
  stopping: AbortSignal,
): Promise<ReplayOutcome> {
  const { sizeBytes, lineCount } = await store.change((file) => ({ ...file }));
  const succeeded = new Uint8Array(lineCount);
  const settled = new Condition();
  let [lineNumber, openLetters, openBytes, replayed, failed] = [0, 0, 0, 0, 0];
  let firstFailure: Notice | undefined;

  async function replay(line: Buffer, number: number): Promise<void> {
    openLetters++;
    openBytes += line.length;
    const failure = await resend(line, resenders);
    if (failure) failed++;
    else replayed += succeeded[number] = 1;
    firstFailure ??= failure;
    openLetters--;
    openBytes -= line.length;
    settled.notify();
  }

  for await (const line of store.file.lines(sizeBytes)) {
    await settled.until(() => openLetters < MAX_OPEN_LETTERS && openBytes < MAX_OPEN_BYTES);
    if (stopping.aborted) break;
    void replay(line, lineNumber++);
  }
  await settled.until(() => openLetters === 0);
  const remaining = await store.change(async (file) => {
    // A file that has shrunk was changed by hand, so its lines are no longer the ones that were numbered.
    if (replayed > 0 && file.sizeBytes >= sizeBytes) await file.remove((number) => succeeded[number] === 1);
    return file.lineCount;
  });
  return { replayed, failed, remaining, firstFailure };
}

async function resend(
  line: Buffer,
  resenders: Readonly<Record<string, Resender | undefined>>,
): Promise<Notice | undefined> {
  let letter: DeadLetter;
  let payload: Buffer;
  try {
    letter = JSON.parse(line.toString()) as DeadLetter;
    payload = Buffer.from(letter.payload, "base64");
  } catch {
    return { code: "plugin.dead_letter_damaged", message: "a line of the dead-letter file is not a dead letter" };
  }
  const resender = resenders[letter.interface];
  if (resender) return resender(letter, payload);
  return { code: "plugin.interface_unused", message: `no Flow uses this instance as a ${letter.interface} now` };
}
