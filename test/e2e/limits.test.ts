// Limits on a host that delegated no cgroup to the Runner. Enforcement is tested in test/system/service.test.ts.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { tenon } from "../support/command.js";
import { fileToFile } from "../support/documents.js";
import { withHog } from "../support/hog.js";
import { startRunner } from "../support/runner.js";
import { linesOf, scratchDirectory } from "../support/scratch.js";

const MIB = 2 ** 20;
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);

test("without delegation a limited Document says why it does not run, and runs once its limits are gone", async () => {
  const runner = await startRunner({ config: { resourceLimits: { mode: "enforce" } } });
  writeFileSync(`${runner.directory}/in.txt`, "one\n");
  await runner.put({ ...fileToFile(), resourceLimits: { cpu: 0.5 } });
  const refused = await runner.untilStatus("copy", ({ lastError }) => lastError);
  expect(refused.lastError).toMatchObject({
    code: "resource_limits_apply_failed",
    message: expect.stringMatching(/cannot be enforced: .*cgroup.*"monitor"/),
  });
  expect(refused.pid).toBeUndefined();
  expect(linesOf(`${runner.directory}/out.txt`)).toEqual([]);

  const { appliedDocumentEtag } = await runner.apply(fileToFile());
  await expect.poll(() => linesOf(`${runner.directory}/out.txt`)).toEqual(["one"]);

  await runner.put({ ...fileToFile(), resourceLimits: { cpu: 0.5 } });
  const updated = await runner.untilStatus("copy", ({ lastError }) => lastError);
  expect(updated).toMatchObject({ appliedDocumentEtag, lastError: { code: "resource_limits_apply_failed" } });
  expect(updated.resourceLimits).toBeUndefined();
});

test("with `monitor` a limited Document runs, and a real hog raises and clears both warnings", async () => {
  const runner = await startRunner({ config: { resourceLimits: { mode: "monitor" } } });
  const orders = `${runner.directory}/orders`;
  const resourceLimits = { cpu: 0.05, memoryBytes: 400 * MIB };
  const status = await runner.apply({ ...withHog(fileToFile(), orders), resourceLimits });
  expect(status.resourceLimits).toEqual({ state: "monitored", reason: expect.any(String), ...resourceLimits });

  writeFileSync(orders, "hold");
  const heavy = await runner.untilStatus("copy", (now) => codesOf(now).includes("memory_limit_exceeded"));
  expect(heavy.usage.memoryBytes).toBeGreaterThan(400 * MIB);

  writeFileSync(orders, "spin");
  const busy = await runner.untilStatus("copy", (now) => codesOf(now).join() === "cpu_limit_exceeded");
  expect(busy.usage.cpuCores).toBeGreaterThan(0.05);

  writeFileSync(orders, "");
  const calm = await runner.untilStatus("copy", (now) => codesOf(now).length === 0);
  expect(calm.pid).toBe(status.pid);
  expect(runner.output.stderr).toMatch(/memory_limit_exceeded[^]*CPU use is no longer over the limit/);
});

test.runIf(process.platform === "linux")("status shows the use of a Pipeline without limits or a cgroup", async () => {
  const runner = await startRunner();
  const orders = `${runner.directory}/orders`;
  await runner.apply(withHog(fileToFile(), orders));
  writeFileSync(orders, "hold");
  const { usage, resourceLimits } = await runner.untilStatus("copy", (now) => now.usage?.memoryBytes > 400 * MIB);
  expect(usage.cpuCores).toBeGreaterThan(0);
  expect(resourceLimits).toBeUndefined();
});

test("`tenon run` monitors limits that it cannot enforce, and says so once", async () => {
  const cwd = scratchDirectory();
  const document = { ...fileToFile({ source: { follow: false } }), resourceLimits: { cpu: 4 } };
  writeFileSync(`${cwd}/in.txt`, "one\n");
  writeFileSync(`${cwd}/copy.jsonc`, JSON.stringify(document));
  writeFileSync(`${cwd}/runner.jsonc`, '{ "resourceLimits": { "mode": "enforce" } }');
  const { status, stderr } = await tenon(["run", "copy.jsonc", "--config", "runner.jsonc", "--exit-when-done"], {
    cwd,
  });
  expect(stderr.match(/monitored, not enforced/g), stderr).toHaveLength(1);
  expect(status).toBe(0);
  expect(linesOf(`${cwd}/out.txt`)).toEqual(["one"]);
});
