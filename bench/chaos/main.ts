// Streams records through a Runner while it is killed, paused and updated. docs/chaos.md gives the method.
import { Command } from "commander";
import { randomInt } from "node:crypto";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { messageOf } from "../../src/platform/errors.js";
import { until } from "../support/daemon.js";
import { positiveInteger } from "../support/options.js";
import { audit, type Audit } from "./audit.js";
import { FAULT_NAMES, faultSequence, type Fault } from "./faults.js";
import { LeakCheck } from "./leaks.js";
import { Random } from "./random.js";
import { Feeder } from "./records.js";
import { Subject } from "./subject.js";

const BURST_RECORDS = 200;

const command = new Command("make chaos")
  .option("--faults <count>", "how many faults to inject", positiveInteger, 1000)
  .option("--seed <number>", "fixes the faults and their order", positiveInteger, randomInt(1, 1e9))
  .parse();
const { faults, seed } = command.opts<{ faults: number; seed: number }>();
if (process.platform !== "linux") command.error("the chaos test reads /proc, so it runs on Linux only");

const directory = mkdtempSync("/tmp/tenon-chaos-");
const random = new Random(seed);
const sequence = faultSequence(faults, random);
const subject = new Subject(directory);
const feeder = new Feeder(directory);
const leaks = new LeakCheck(subject);

/** Also proves that both Flows move again after the last fault. */
async function untilRecordsAreInFlight(): Promise<void> {
  await subject.untilStatus("records in flight", ({ flows }) => {
    return flows.length > 0 && flows.every(({ input }) => input > 0) && flows.some(({ pending }) => pending > 0);
  });
}

async function inject(fault: Fault, index: number): Promise<void> {
  // One fault in four strikes while the one before is still being recovered from.
  const [overlaps, delayMs] = [index > 0 && random.below(4) === 0, random.below(150)];
  if (!overlaps) await leaks.check();
  await setTimeout(delayMs);
  feeder.feed(BURST_RECORDS);
  if (!overlaps) await untilRecordsAreInFlight();
  appendFileSync(join(directory, "faults.log"), `${new Date().toISOString()} ${index + 1}: ${fault.name}\n`);
  await fault.inject(subject, random);
  if ((index + 1) % 50 === 0) console.error(`${index + 1} faults`);
}

async function run(): Promise<Audit> {
  await subject.startRunner();
  await subject.save(subject.variant);
  await subject.untilStatus("the first outputs", ({ flows }) => flows.length > 0 && flows.every(({ ok }) => ok > 0));
  for (const [index, fault] of sequence.entries()) await inject(fault, index);
  feeder.finish();
  await leaks.check();
  let result!: Audit;
  const isComplete = async (): Promise<boolean> => (result = await audit(subject, feeder.written)).lost.length === 0;
  await until("every record to arrive", isComplete, { intervalMs: 500 }).catch((error: unknown) => {
    if (!result?.lost.length) throw error;
  });
  await subject.daemon.stop();
  await leaks.checkAllGone();
  return result;
}

function report(result: Audit): void {
  const rows = [
    ...FAULT_NAMES.map((name) => [name, sequence.filter((fault) => fault.name === name).length] as const),
    ["records", result.records],
    ["delivered", result.delivered],
    ["poison in the dead letters", result.poisonStored],
    ["others in the dead letters", result.goodStored],
    ["duplicates", result.duplicates],
    ["lines cut off by a kill", result.cutOffLines],
    ["lost", result.lost.length],
    ["wrong", result.wrong.length],
    ["checks that found no leak", leaks.checks],
  ] as const;
  for (const [name, count] of rows) console.log(`${count.toLocaleString("en").padStart(12)}  ${name}`);
  const descriptors = [...leaks.descriptors].map(([role, { first, latest }]) => `${role} ${first} and ${latest}`);
  console.log(`descriptors before and after: ${descriptors.join(", ")}`);
}

function cleanUp(): void {
  feeder.finish();
  for (const pid of subject.processes()) subject.signal(pid, "SIGKILL");
}

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    cleanUp();
    process.exit(1);
  });
}

console.log(`${faults} faults, seed ${seed}`);
try {
  const result = await run();
  report(result);
  const findings = [...result.lost.slice(0, 10).map((record) => `${record} is lost`), ...result.wrong.slice(0, 10)];
  if (findings.length > 0) throw new Error(findings.join("\n"));
  rmSync(directory, { recursive: true });
} catch (error) {
  console.error(`FAILED: ${messageOf(error)}\nThe input, output, state and logs are kept in ${directory}`);
  console.error(`To repeat the faults: make chaos SEED=${seed} FAULTS=${faults}`);
  process.exitCode = 1;
  cleanUp();
}
