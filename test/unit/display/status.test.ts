import { expect, test } from "vitest";
import { conditionOf, findingsOf, troubleFirst } from "../../../src/display/findings.js";
import { formatBytes, formatCount, formatDuration, formatRate } from "../../../src/display/quantities.js";
import { ratesBetween, totalOf } from "../../../src/display/rates.js";
import { flowStatus, instanceStatus, pipelineStatus } from "../../support/statuses.js";

const notice = { code: "file_gap", message: "why" };

test("a running Pipeline is only as well as its instances, and trouble sorts first", () => {
  const withInstance = (id: string, fields) => pipelineStatus({ id, pluginInstances: [instanceStatus(fields)] });
  const statuses = [
    pipelineStatus({ id: "recovered", lastFailure: { ...notice, time: "2026-01-01T00:00:00Z" } }),
    withInstance("starting", { state: "starting" }),
    withInstance("unhealthy", { health: { ok: false, message: "broker is down" } }),
    pipelineStatus({ id: "warned", warnings: [notice] }),
    withInstance("crashing", { state: "restart-backoff", lastError: notice }),
  ];
  expect(troubleFirst(statuses).map((status) => `${status.id} ${conditionOf(status)}`)).toEqual([
    "crashing failing",
    "unhealthy warning",
    "warned warning",
    "starting changing",
    "recovered healthy",
  ]);
});

test("a warning that a plugin made up gets a title from its code", () => {
  const warnings = [{ code: "modbus.slow_poll", message: "why" }];
  expect(findingsOf(pipelineStatus({ warnings }))).toMatchObject([{ title: "Modbus slow poll", detail: "why" }]);
});

test("a script failure that gives no record an error still counts, and leads to the logs", () => {
  const status = pipelineStatus({ flows: [flowStatus({ scriptErrors: 3 })] });
  expect(totalOf(status, "error")).toBe(3);
  expect(findingsOf(status)).toMatchObject([{ title: expect.stringContaining("3 times"), command: "tenon logs copy" }]);
});

test("rates come from two readings, and are unknown across a restart", () => {
  const reading = (at: number, input: number, pid = 1) => ({
    at,
    pipelines: [pipelineStatus({ pid, flows: [flowStatus({ input }), flowStatus({ id: "other", input })] })],
  });
  expect(ratesBetween(reading(0, 100), reading(500, 150)).get("copy")).toMatchObject({ input: 200, emitted: 0 });
  expect(ratesBetween(reading(0, 100), reading(500, 150, 2)).size).toBe(0);
  expect(ratesBetween(reading(0, 100), reading(500, 5)).size).toBe(0);
});

test("quantities stay short at the edges of their units, and unknown is never zero", () => {
  expect([undefined, 0, 0.04, 9.96, 999.4, 999.6, 12_345, 999_600].map(formatRate).join(" ")).toBe(
    "– 0 <0.1 10 999 1k 12.3k 1M",
  );
  expect([0, 1023, 2 ** 27, 2 ** 64].map(formatBytes)).toEqual(["0 B", "0.999 KiB", "128 MiB", "16 EiB"]);
  expect([999, 1_234_567].map(formatCount)).toEqual(["999", "1,234,567"]);
  expect([-5, 59_999, 3_600_000, 3e8].map(formatDuration)).toEqual(["0 s", "59 s", "1 h", "3 days"]);
});
