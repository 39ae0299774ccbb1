import { expect, test } from "vitest";
import { createServiceNotifier } from "../../../src/host/service-notifier.js";
import { recordingLog } from "../../support/log.js";
import { scratchDirectory } from "../../support/scratch.js";

test("children do not inherit the means to speak for the service", () => {
  const env = { NOTIFY_SOCKET: "/nowhere", WATCHDOG_USEC: "1000000", WATCHDOG_PID: "1", HOME: "/" };
  createServiceNotifier(recordingLog().log, env);
  expect(env).toEqual({ HOME: "/" });
});

test("outside systemd nothing is run", async () => {
  const { log, entries } = recordingLog();
  await createServiceNotifier(log, { PATH: scratchDirectory() }).ready();
  expect(entries).toEqual([]);
});

test("a missing systemd-notify is logged, and is no failure of the Runner", async () => {
  const { log, entries } = recordingLog();
  await createServiceNotifier(log, { NOTIFY_SOCKET: "/nowhere", PATH: scratchDirectory() }).ready();
  expect(entries).toMatchObject([{ msg: expect.stringContaining("cannot send READY=1 to systemd") }]);
});
