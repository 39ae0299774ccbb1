import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileToFile, lineScript } from "../../support/documents.js";
import { startRunner } from "../../support/runner.js";
import { linesOf, scratchDirectory } from "../../support/scratch.js";
import { until } from "../../support/until.js";

/** Keeps appending numbered lines to in.txt. */
function startLoad(directory: string) {
  const output = join(directory, "out.txt");
  const outputBytes = () => statSync(output, { throwIfNoEntry: false })?.size ?? 0;
  let written = 0;
  const feeder = setInterval(() => {
    appendFileSync(join(directory, "in.txt"), Array.from({ length: 50 }, () => `${written++}\n`).join(""));
  }, 2);
  onTestFinished(() => clearInterval(feeder));
  return {
    async untilMoreIsOut() {
      const before = outputBytes();
      await until(() => outputBytes() > before);
    },
    /** Stops feeding, lets the Runner finish and stop, and gives the numbers written and the lines that came out. */
    async finish(runner) {
      clearInterval(feeder);
      await until(() => new Set(linesOf(output).map((line) => parseInt(line))).size >= written);
      await runner.stop();
      return { written, lines: linesOf(output) };
    },
  };
}

test("script updates under load lose nothing, repeat nothing and restart no plugin", async () => {
  const runner = await startRunner();
  const load = startLoad(runner.directory);
  const version = (number) => fileToFile({ script: lineScript(`line .. " v${number}"`) });
  const { pluginInstances } = await runner.apply(version(0));
  for (let number = 1; number <= 30; number++) {
    await load.untilMoreIsOut();
    const status = await runner.apply(version(number));
    expect(status.pluginInstances.map(({ pid }) => pid)).toEqual(pluginInstances.map(({ pid }) => pid));
  }
  const { written, lines } = await load.finish(runner);
  expect(lines.length).toBe(written);
  expect(lines.findIndex((line, index) => parseInt(line) !== index)).toBe(-1);
  expect(new Set(lines.map((line) => line.split(" ")[1])).size).toBeGreaterThan(10);
});

test("graceful restarts of the Runner, the Source and the Sink under load lose nothing and repeat nothing", async () => {
  const directory = scratchDirectory();
  const load = startLoad(directory);
  let runner = await startRunner({ directory });
  for (let round = 0; round < 3; round++) {
    for (const sync of [false, true]) {
      await runner.apply(fileToFile({ flow: { parallelism: 1, maxPendingRecords: 500 + round }, sink: { sync } }));
      await load.untilMoreIsOut();
    }
    expect((await runner.stop()).status).toBe(0);
    runner = await startRunner({ directory });
    await load.untilMoreIsOut();
  }
  const { written, lines } = await load.finish(runner);
  expect([lines.length, new Set(lines).size]).toEqual([written, written]);
});
