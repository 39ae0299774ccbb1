// Plugins whose every step the test decides. Their payloads are the file Program's: `line` in and `setLine` out.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { create } from "tar";
import { onTestFinished } from "vitest";
import { REPOSITORY } from "./command.js";
import { instanceOf } from "./documents.js";
import { startRunner, type RunnerOptions, type TestRunner } from "./runner.js";
import { scratchDirectory } from "./scratch.js";
import { until } from "./until.js";
import { onWholeLines } from "./whole-lines.js";

export const SCRIPTED = "test.tenon.scripted@1.0.0";

/** A script whose `main` is `body`, with `line` and `send(text [, sink])` at hand. `top` runs at the top level. */
export function scriptOf(body = "send(line)", top = "", contract = SCRIPTED) {
  return `local out = registry:getBuilder("${contract}")
local function send(text, ...) out:setLine(text) emit(out:build(), ...) end ${top}
function main(event) local line = event.payload and event.payload.line
${body}
end`;
}

/** Installs the Program `name@version` that runs this file of test/fixtures/plugins. */
export async function installFixture(runner: TestRunner, program: string, file = "scripted/main.mjs") {
  const folder = join(scratchDirectory(), "package");
  mkdirSync(folder);
  const [programName, exactVersion] = program.split("@");
  const { platforms } = JSON.parse(readFileSync(`${REPOSITORY}dist/plugins/file/manifest.json`, "utf8"));
  const command = [
    "node",
    `${REPOSITORY}test/fixtures/plugins/${file}`,
    pathToFileURL(`${REPOSITORY}dist/sdk/index.js`),
  ];
  const names = { programName, exactVersion, displayName: "Fixture", description: "For tests." };
  writeFileSync(
    join(folder, "manifest.json"),
    JSON.stringify({ ...names, interface: "source-and-sink", platforms, command }),
  );
  writeFileSync(join(folder, "config.schema.json"), "{}");
  copyFileSync(`${REPOSITORY}dist/plugins/file/payload.descriptor.pb`, join(folder, "payload.descriptor.pb"));
  const body = await create({ gzip: true, cwd: folder }, ["."]).concat();
  const reply = await runner.request("POST", "/plugins", {
    headers: { "content-type": "application/octet-stream" },
    body,
  });
  if (reply.status >= 300) throw new Error(`the fixture was refused: ${reply.text}`);
}

/** One instance as the test sees it, across all its processes. */
export class Peer {
  /** Every process so far: `{pid, argv, env, configJson}`. */
  starts = [];
  children: number[] = [];
  results: { line: string; status: string; cause?: { code: string; message: string } }[] = [];
  /** What the Sink was handed, and what it has delivered. */
  received: string[] = [];
  delivered: string[] = [];
  /** The writes that have not been answered. */
  writes = [];
  /** How many records a flood had submitted when it last found no room. */
  pausedAt = 0;
  isReading = false;
  isHeld = false;
  /** Decides each output's fate: nothing delivers it. */
  judge: (line: string) => { refusal?: string; error?: string } | undefined = () => undefined;
  private socket: Socket;

  get pid() {
    return this.starts.at(-1).pid;
  }

  /** The results so far, as `line STATUS`. */
  get outcomes() {
    return this.results.map(({ line, status }) => `${line} ${status}`);
  }

  tell(command) {
    this.socket.write(`${JSON.stringify(command)}\n`);
  }

  /** A line that starts with "undecodable" is sent as bytes that are no payload. */
  async submit(lines: string[], channel = 0) {
    await until(() => this.isReading);
    this.tell({ type: "submit", lines, channel });
  }

  hold() {
    this.isHeld = true;
  }

  /** Answers for the next `count` outputs; without a count, for all from now on. */
  release(count = Infinity) {
    this.isHeld = count !== Infinity;
    for (let write; count > 0 && (write = this.writes[0]); count--) {
      const line = write.lines[write.next];
      const { refusal, error } = this.judge(line) ?? {};
      if (!refusal && !error) this.delivered.push(line);
      if (!error) this.tell({ type: "mark", write: write.write, index: write.next++, refusal });
      if (error || write.next === write.lines.length)
        this.tell({ type: "finish", write: this.writes.shift().write, error });
    }
  }

  /** Kills the current process, and waits until its successor has started. */
  async kill() {
    const count = this.starts.length;
    this.isReading = false;
    process.kill(this.pid, "SIGKILL");
    await until(() => this.starts.length > count);
  }

  handle(event, socket: Socket) {
    if (event.type === "started") {
      Object.assign(this, { socket, writes: [], isReading: false });
      this.starts.push(event);
    } else if (event.type === "result") this.results.push(event);
    else if (socket !== this.socket) return;
    else if (event.type === "reading" || event.type === "stopping") this.isReading = event.type === "reading";
    else if (event.type === "child") this.children.push(event.pid);
    else if (event.type === "paused") this.pausedAt = event.submitted;
    else if (event.type === "write") {
      this.received.push(...event.lines);
      this.writes.push({ ...event, next: 0 });
      if (!this.isHeld) this.release();
    }
  }
}

/** Starts a Runner with the scripted Program installed. */
export async function startScripted(options: RunnerOptions = {}) {
  const path = join(scratchDirectory(), "scripted.sock");
  const peers: Record<string, Peer> = new Proxy({}, { get: (known, id) => (known[id] ??= new Peer()) });
  const server = createServer((socket) => {
    let peer: Peer;
    onWholeLines(socket, (line) => {
      const event = JSON.parse(line);
      (peer ??= peers[event.instanceId]).handle(event, socket);
    });
  }).listen(path);
  onTestFinished(() => void server.close());
  const runner = await startRunner(options);
  await installFixture(runner, SCRIPTED);

  /** An entry of `pluginInstances`. Its config can have `policy`, `window` and `maxBatchesInFlight`. */
  const scripted = (config = {}, more = {}, program = SCRIPTED) =>
    instanceOf(program, { socket: path, ...config }, more);

  /** The Document "test". Each Flow is `{source = "input", sinks = ["output"], script, ...}`; instances default to scripted. */
  function documentOf(flows: Record<string, Record<string, unknown>>, instances = {}) {
    const entries = Object.entries(flows).map(([id, { script = scriptOf(), ...flow }]) => [
      id,
      { source: "input", sinks: ["output"], process: { script }, ...flow },
    ]);
    const used = entries.flatMap(([, { source, sinks }]) => [source, ...sinks]);
    const pluginInstances = Object.fromEntries(used.map((id) => [id, instances[id] ?? scripted()]));
    return { specVersion: "1", id: "test", pluginInstances, flows: Object.fromEntries(entries) };
  }

  const apply = (flows, instances = {}) => runner.apply(documentOf(flows, instances));
  /** Waits until a Flow's counts include these. */
  const untilCounts = (counts: Record<string, number>, flowId = "main") =>
    runner.untilStatus("test", ({ flows }) =>
      Object.entries(counts).every(([name, count]) => flows.find(({ id }) => id === flowId)?.[name] === count),
    );
  return { runner, peers, input: peers.input, output: peers.output, scripted, documentOf, apply, untilCounts };
}
