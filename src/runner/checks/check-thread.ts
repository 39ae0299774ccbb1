import { Worker } from "node:worker_threads";
import { errorCodeOf } from "../../platform/errors.js";
import { installedPath } from "../../platform/installation.js";
import type { JobRequest } from "./jobs.js";

const WATCH_INTERVAL_MS = 100;
const HEAP_LIMITS = { maxOldGenerationSizeMb: 256, maxYoungGenerationSizeMb: 6 };

/** The output of a job that was stopped for the time or memory that it took. */
export const TOO_COSTLY = Symbol("too costly");

/** A worker thread that runs one job at a time, and keeps the process alive only while it does. */
export class CheckThread {
  private readonly worker = new Worker(installedPath("dist", "runner", "checks", "thread-main.cjs"), {
    execArgv: [],
    resourceLimits: HEAP_LIMITS,
  });
  private job: { resolve(output: unknown): void; reject(error: Error): void } | undefined;
  usable = true;

  constructor() {
    this.worker.on("message", (output) => this.job?.resolve(output));
    this.worker.on("error", (error) => {
      this.usable = false;
      if (errorCodeOf(error) === "ERR_WORKER_OUT_OF_MEMORY") this.job?.resolve(TOO_COSTLY);
      else this.job?.reject(error);
    });
    this.worker.on("exit", () => {
      this.usable = false;
      this.job?.reject(new Error("the checks were stopped"));
    });
    this.worker.unref();
  }

  /** The budget is in the process's CPU time, so that a busy or suspended host fails no good input. */
  async run(request: JobRequest, cpuBudgetMs: number): Promise<unknown> {
    const atStart = process.cpuUsage();
    const watch = setInterval(() => {
      const { user, system } = process.cpuUsage(atStart);
      if ((user + system) / 1000 < cpuBudgetMs) return;
      this.job?.resolve(TOO_COSTLY);
      void this.end();
    }, WATCH_INTERVAL_MS);
    try {
      return await new Promise((resolve, reject) => {
        this.job = { resolve, reject };
        this.worker.postMessage(request);
      });
    } finally {
      clearInterval(watch);
      this.job = undefined;
    }
  }

  async end(): Promise<void> {
    this.usable = false;
    await this.worker.terminate();
  }
}
