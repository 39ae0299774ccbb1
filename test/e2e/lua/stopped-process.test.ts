import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { scriptOf, startScripted } from "../../support/scripted.js";
import { until } from "../../support/until.js";

// Each call takes a few milliseconds of CPU, and says whether the clock jumped in the middle of it.
const BUSY = `local began = currentTimeMillis()
for _ = 1, 1000000 do end
send(currentTimeMillis() - began >= 1000 and "stopped mid-call" or "ran")`;

test("a good script does not fail when its process is stopped for a second in the middle of a call", async () => {
  const { input, output, apply } = await startScripted({ config: { lua: { cpuTimeLimitMs: 500 } } });
  await apply({ main: { script: scriptOf(BUSY) } });
  const pipeline = Number(execFileSync("ps", ["-o", "ppid=", "-p", String(input.pid)]));
  let isStopped = false;
  onTestFinished(() => void (isStopped && process.kill(pipeline, "SIGCONT")));

  // A stop can fall between two calls, so go on until one has not.
  for (let submitted = 0; !output.delivered.includes("stopped mid-call");) {
    await input.submit(Array(50).fill("line"));
    await until(() => input.results.length > submitted);
    isStopped = process.kill(pipeline, "SIGSTOP");
    await setTimeout(1100);
    isStopped = !process.kill(pipeline, "SIGCONT");
    submitted += 50;
    await until(() => input.results.length === submitted);
    expect(new Set(input.results.map(({ status }) => status))).toEqual(new Set(["OK"]));
  }
});
