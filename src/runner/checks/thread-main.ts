// A checking thread. A job that throws ends it, so that the next job never meets a half-broken compiler.
import { parentPort } from "node:worker_threads";
import { jobs, type JobRequest } from "./jobs.js";

const port = parentPort!;

port.on("message", ({ name, input }: JobRequest) => {
  jobs[name](input as never).then(
    (output) => port.postMessage(output),
    (error: unknown) =>
      queueMicrotask(() => {
        throw error;
      }),
  );
});
