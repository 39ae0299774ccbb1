import { writeFileSync } from "node:fs";
import { request as httpRequest, type IncomingHttpHeaders } from "node:http";
import { join } from "node:path";
import { startTenon, type CommandOptions } from "./command.js";
import { scratchDirectory } from "./scratch.js";
import { until } from "./until.js";

export interface RunnerOptions extends CommandOptions {
  /** The Runner's working directory, which holds its state. Pass an earlier Runner's to restart it. */
  directory?: string;
  config?: Record<string, unknown>;
}

export type TestRunner = Awaited<ReturnType<typeof startRunner>>;

/** Starts `tenon serve` and waits until it answers. It is killed after the test. */
export async function startRunner({ directory = scratchDirectory(), config = {}, ...options }: RunnerOptions = {}) {
  const stateDirectory = join(directory, "state");
  const socketPath = join(stateDirectory, "tenon.sock");
  writeFileSync(join(directory, "runner.jsonc"), JSON.stringify({ stateDirectory, ...config }));
  const { child, output, exited } = startTenon(["serve", "--config", "runner.jsonc"], { cwd: directory, ...options });

  function request(
    method: string,
    path: string,
    { headers = {}, body = undefined as string | Buffer | undefined } = {},
  ) {
    return new Promise<{ status: number; headers: IncomingHttpHeaders; text: string; json }>((resolve, reject) => {
      httpRequest({ socketPath, method, path, headers, agent: false }, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (part) => (text += part));
        response.on("error", reject).on("end", () => {
          const isJson = /^application\/(\w+\+)?json(;|$)/.test(response.headers["content-type"] ?? "");
          const json = isJson && text ? JSON.parse(text) : undefined;
          resolve({ status: response.statusCode!, headers: response.headers, text, json });
        });
      })
        .on("error", reject)
        .end(body);
    });
  }

  /** Creates or replaces a Document, given as an object or as text with its id. */
  async function put(document, id: string = document.id) {
    const path = `/documents/${encodeURIComponent(id)}`;
    const { etag } = (await request("GET", path)).headers;
    const headers = {
      "content-type": "application/jsonc",
      ...(etag ? { "if-match": etag } : { "if-none-match": "*" }),
    };
    return request("PUT", path, { headers, body: typeof document === "string" ? document : JSON.stringify(document) });
  }

  const status = async (id: string) => (await request("GET", `/pipelines/${encodeURIComponent(id)}`)).json;

  /** Waits until the Pipeline's status satisfies `holds`, and returns that status. */
  function untilStatus(id: string, holds: (status) => unknown) {
    let latest;
    return until(
      async () => holds((latest = await status(id))) && latest,
      () => `${holds}\nstatus: ${JSON.stringify(latest, null, 1)}\nlog: ${output.stderr.slice(-4000)}`,
    );
  }

  const untilRunning = (id: string) =>
    untilStatus(id, (now) => now.state === "running" && now.pluginInstances.every(({ state }) => state === "running"));

  /** Saves a Document, and waits until it and all its instances run. */
  async function apply(document) {
    const reply = await put(document);
    if (reply.status >= 300) throw new Error(`PUT gave ${reply.status}: ${reply.text}`);
    return untilRunning(document.id);
  }

  function stop(signal: NodeJS.Signals = "SIGTERM") {
    child.kill(signal);
    return exited;
  }

  await until(() => {
    if (child.exitCode !== null) throw new Error(`the Runner exited: ${output.stderr}`);
    return request("GET", "/health").catch(() => undefined);
  });
  const paths = { directory, stateDirectory, socketPath };
  return { ...paths, child, output, exited, request, put, apply, status, untilStatus, untilRunning, stop };
}
