import { expect, test } from "vitest";
import { logEntries, subscribe } from "../../support/api.js";
import { idle, waiting } from "../../support/idle-documents.js";
import { freeze, isAlive, pidsOf } from "../../support/pids.js";
import { startRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

const BROKEN = 'error("no good")';
const MIB = 2 ** 20;

test("of the Documents that arrive during an update, only the latest is applied next", async () => {
  const runner = await startRunner();
  const first = await runner.apply(idle("p", "print(1)"));
  const prints = await subscribe(runner, "/pipelines/p/diagnostics?tail=10");
  const thaw = freeze(first.pid);
  for (const version of [2, 3, 4, 5]) await runner.put(idle("p", `print(${version})`));
  expect(await runner.status("p")).toMatchObject({ state: "updating", appliedDocumentEtag: first.documentEtag });
  thaw();

  expect(await runner.untilRunning("p")).toMatchObject({ pid: first.pid, restarts: 0 });
  const printed = () => prints.named("diagnostic").map(({ text }) => text);
  await until(() => printed().includes("5"));
  expect(printed().join()).toMatch(/^1,([234],)?5$/);
});

test("an update that times out restarts with the latest Document, and further PUTs do not put that off", async () => {
  const runner = await startRunner({ config: { pipeline: { reconfigureTimeoutMs: 1000 } } });
  const first = await runner.apply(idle("p"));
  freeze(first.pid);
  let version = 0;
  let etag;
  await until(async () => {
    ({ etag } = (await runner.put(idle("p", `-- ${++version}`))).headers);
    return !isAlive(first.pid);
  });

  expect(await runner.untilStatus("p", (now) => now.state === "running" && now.pid !== first.pid)).toMatchObject({
    appliedDocumentEtag: etag,
    lastFailure: { code: "runner.pipeline_update_timed_out" },
  });
  expect(pidsOf(first).filter(isAlive)).toEqual([]);
});

test("a start that times out is tried again after delays that double up to the maximum", async () => {
  const retryBackoff = { initialDelayMs: 20, maximumDelayMs: 70 };
  const runner = await startRunner({ config: { pipeline: { startupTimeoutMs: 1, retryBackoff } } });
  const { etag } = (await runner.put(idle("p"))).headers;
  const status = await runner.untilStatus("p", (now) => now.state === "restart-backoff" && now.restarts >= 4);
  expect(status.lastError).toMatchObject({ code: "runner.pipeline_startup_timed_out", documentEtag: etag });
  expect(status).not.toHaveProperty("appliedDocumentEtag");
  const delays = logEntries(runner).flatMap(({ retryInMs }) => retryInMs ?? []);
  expect(delays.slice(0, 4)).toEqual([20, 40, 70, 70]);
});

test("a killed Pipeline leaves no process, says why, and a new Document ends its backoff", async () => {
  const retryBackoff = { initialDelayMs: 600_000, maximumDelayMs: 600_000 };
  const runner = await startRunner({ config: { pipeline: { retryBackoff } } });
  const first = await runner.apply(idle("p"));
  freeze(first.pluginInstances[0].pid);
  process.kill(first.pid, "SIGKILL");

  const down = await runner.untilStatus("p", (now) => now.state === "restart-backoff");
  expect(down.lastError).toMatchObject({ code: "runner.pipeline_exited", message: expect.stringContaining("SIGKILL") });
  expect(pidsOf(first).filter(isAlive)).toEqual([]);
  expect((await runner.request("GET", "/health")).json).toMatchObject({
    status: "degraded",
    warnings: [{ code: "pipeline_not_running", pipelineId: "p" }],
  });

  const back = await runner.apply(idle("p", "-- again"));
  expect(back).toMatchObject({ restarts: 1, lastFailure: { code: "runner.pipeline_exited" } });
  expect(back).not.toHaveProperty("lastError");
});

test.each([
  ["its Program is missing", waiting("p"), "plugin_program_missing"],
  ["its script cannot initialize", idle("p", BROKEN), "flow_lua_runtime_binding_invalid"],
])("the last applied Document runs on, through crashes too, while %s", async (_name, unready, code) => {
  let runner = await startRunner();
  const good = await runner.apply(idle("p"));
  const { etag } = (await runner.put(unready)).headers;
  const expected = { documentEtag: etag, appliedDocumentEtag: good.documentEtag, runtimeIssues: [{ code }] };
  const settled = (isNew: boolean) => (now) =>
    now.state === "unready" && now.appliedDocumentEtag && (now.pid !== good.pid) === isNew;
  expect(await runner.untilStatus("p", settled(false))).toMatchObject(expected);

  process.kill(good.pid, "SIGKILL");
  expect(await runner.untilStatus("p", settled(true))).toMatchObject(expected);

  await runner.stop("SIGKILL");
  runner = await startRunner({ directory: runner.directory });
  expect(await runner.untilStatus("p", settled(true))).toMatchObject(expected);
  expect(await runner.apply(idle("p"))).not.toHaveProperty("runtimeIssues");
});

test("a first Document that cannot initialize keeps no process, and one that was deleted does not come back", async () => {
  const runner = await startRunner();
  const { documentEtag } = await runner.apply(idle("p"));
  await runner.request("DELETE", "/documents/p", { headers: { "if-match": documentEtag } });
  await runner.put(idle("p", BROKEN));
  const status = await runner.untilStatus("p", (now) => now.state === "unready" && now.pid === undefined);
  expect(status.runtimeIssues).toMatchObject([{ flowId: "main", message: expect.stringContaining("no good") }]);
  expect(status).not.toHaveProperty("appliedDocumentEtag");
});

test("a cpu limit changes live, and a memory limit restarts the Pipeline only if the Document can run", async () => {
  const runner = await startRunner({ config: { resourceLimits: { mode: "monitor" } } });
  const first = await runner.apply(idle("p", "", { resourceLimits: { cpu: 1 } }));
  const faster = await runner.apply(idle("p", "", { resourceLimits: { cpu: 1.5 } }));
  expect(faster.resourceLimits).toMatchObject({ state: "monitored", cpu: 1.5 });
  expect(pidsOf(faster)).toEqual(pidsOf(first));

  for (const resourceLimits of [{ cpu: 0.5 }, { memoryBytes: 512 * MIB }]) {
    await runner.put(idle("p", BROKEN, { resourceLimits }));
    const refused = await runner.untilStatus("p", (now) => now.state === "unready");
    expect(refused.resourceLimits).toEqual(faster.resourceLimits);
    expect(pidsOf(refused)).toEqual(pidsOf(first));
  }

  const resized = await runner.apply(idle("p", "", { resourceLimits: { memoryBytes: 512 * MIB } }));
  expect(resized).toMatchObject({ restarts: 0, resourceLimits: { memoryBytes: 512 * MIB } });
  expect(resized).not.toHaveProperty("lastFailure");
  expect(pidsOf(first).filter(isAlive)).toEqual([]);
});

// This Runner shares its cgroup with the tests, so none was delegated to it.
test("an update with limits that cannot be enforced says so, and the applied Document runs on", async () => {
  const runner = await startRunner({ config: { resourceLimits: { mode: "enforce" } } });
  const first = await runner.apply(idle("p"));
  for (const resourceLimits of [{ cpu: 1 }, { memoryBytes: 512 * MIB }]) {
    const { etag } = (await runner.put(idle("p", "", { resourceLimits }))).headers;
    expect(await runner.untilStatus("p", (now) => now.lastError)).toMatchObject({
      state: "updating",
      pid: first.pid,
      appliedDocumentEtag: first.documentEtag,
      lastError: { code: "resource_limits_apply_failed", documentEtag: etag },
    });
  }
});
