// The packages under real systemd and cgroup v2. A boot is dear, so the scenarios share one and build on each other.
import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { promisify } from "node:util";
import { afterAll, beforeAll, beforeEach, describe, vi } from "vitest";
import { writeReadings } from "../../bench/support/w1.js";
import { REPOSITORY } from "../support/command.js";
import { HOG } from "../support/hog.js";
import { bootMachine, guestImage, type Machine } from "./guest/machine.js";
import { delegation } from "./guest/scenarios/delegation.js";
import { installation } from "./guest/scenarios/installation.js";
import { cpuLimits, memoryLimits, W1_RECORDS } from "./guest/scenarios/limits.js";
import { debLife, rpmLife } from "./guest/scenarios/package-life.js";
import { recovery } from "./guest/scenarios/recovery.js";
import { serviceIn } from "./guest/service.js";

vi.setConfig({ testTimeout: 300_000, hookTimeout: 600_000 });

let scratch: string;
let machine: Machine;
let failed: string | undefined;

async function prepareJob(job: string) {
  mkdirSync(job);
  copyFileSync(HOG, `${job}/hog.mjs`);
  writeReadings(`${job}/w1.jsonl`, W1_RECORDS);
  const build = (format: string, PACKAGE_RELEASE: string) =>
    promisify(execFile)("node_modules/.bin/tsx", ["scripts/package.ts", format], {
      cwd: REPOSITORY,
      env: { ...process.env, PACKAGE_RELEASE, RELEASE_DIR: job },
    });
  await Promise.all(["deb", "rpm"].flatMap((format) => [build(format, "1"), build(format, "2")]));
}

beforeAll(async () => {
  scratch = mkdtempSync("/tmp/tenon-guest-");
  const [image] = await Promise.all([guestImage(), prepareJob(`${scratch}/job`)]);
  machine = await bootMachine(image, `${scratch}/job`, scratch);
});

beforeEach(({ task, onTestFailed }) => {
  if (failed !== undefined) throw new Error(`not tried, since it builds on "${failed}"`);
  onTestFailed(async () => {
    failed = task.name;
    console.error((await machine.attempt("journalctl -n 60 -o short-monotonic; systemctl status tenon -n 0")).stdout);
  });
});

afterAll(async () => {
  await machine?.stop();
  rmSync(scratch, { recursive: true, force: true });
});

const service = serviceIn(() => machine);
describe("installation", () => installation(service));
describe("recovery", () => recovery(service));
describe("CPU limits", () => cpuLimits(service));
describe("memory limits", () => memoryLimits(service));
describe("delegation", () => delegation(service));
describe("the life of the deb", () => debLife(service));
describe("the life of the rpm", () => rpmLife(service));
