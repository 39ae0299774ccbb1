// The runs from file to file that several cases share.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Round } from "../case.js";
import { fileToFile, luaScript, type FileFlow } from "./documents.js";
import { compileBaseline, measureNode, TENON, type Cost } from "./measured-run.js";
import { checkOutput, w1Output, writeReadings } from "./w1.js";

export const LARGE_WINDOW = 4096;

export interface Run extends Cost {
  readonly perCpuSecond: number;
  readonly perWallSecond: number;
}

export interface RunSettings extends Partial<FileFlow> {
  readonly records?: number;
  readonly runnerConfig?: object;
  /** Throws unless the output file is right. */
  readonly check?: (path: string, records: number) => Promise<void> | void;
}

function inputOf(round: Round, records: number): string {
  const path = join(round.scratch(), "readings.jsonl");
  writeReadings(path, records);
  return path;
}

function fullInput(round: Round): Promise<string> {
  return Promise.resolve(inputOf(round, round.records));
}

function withRates(cost: Cost, records: number): Run {
  return { ...cost, perCpuSecond: records / cost.cpuSeconds, perWallSecond: records / cost.wallSeconds };
}

/** One `tenon run --exit-when-done` over W1's input; with W1's script unless the settings give another. */
export async function runTenon(round: Round, settings: RunSettings): Promise<Run> {
  const { records = round.records, runnerConfig = {}, check, ...flow } = settings;
  const directory = round.scratch();
  const input = records === round.records ? await round.once(fullInput) : inputOf(round, records);
  writeFileSync(
    join(directory, "bench.jsonc"),
    JSON.stringify(fileToFile({ script: luaScript("w1"), input, ...flow })),
  );
  writeFileSync(join(directory, "runner.jsonc"), JSON.stringify(runnerConfig));
  const cost = await measureNode(
    [TENON, "run", "bench.jsonc", "--config", "runner.jsonc", "--exit-when-done"],
    directory,
  );
  const output = join(directory, "out.txt");
  await (check ? check(output, records) : checkOutput(output, records, w1Output));
  rmSync(output);
  return withRates(cost, records);
}

export function tenonW1(round: Round): Promise<Run> {
  return runTenon(round, { maxPendingRecords: LARGE_WINDOW });
}

export async function bareW1(round: Round): Promise<Run> {
  const directory = round.scratch();
  const script = compileBaseline("w1", directory);
  const cost = await measureNode([script, await round.once(fullInput), "out.txt"], directory);
  await checkOutput(join(directory, "out.txt"), round.records, w1Output);
  return withRates(cost, round.records);
}
