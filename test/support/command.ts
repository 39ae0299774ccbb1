import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
export const TENON = `${REPOSITORY}dist/cli/main.js`;

export interface CommandOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  nodeArgs?: string[];
  /** A command that runs the rest of its arguments, such as a shell that first sets a limit. */
  through?: string[];
  /** Takes the clean-up, for a process that outlives one test. */
  onFinished?: typeof onTestFinished;
}

/** Starts a process that collects its output, and is killed after the test if it still runs. */
export function startCommand(command: string, args: string[], options: CommandOptions = {}) {
  const { cwd, env, onFinished = onTestFinished } = options;
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const exited = new Promise<{ status: number | null; stdout: string; stderr: string }>((resolve, reject) => {
    child.on("error", reject).on("close", (status) => resolve({ status, ...output }));
  });
  onFinished(async () => {
    child.kill("SIGKILL");
    await exited.catch(() => undefined);
  });
  return { child, output, exited };
}

export function startTenon(args: string[], options: CommandOptions = {}) {
  const { through = [], nodeArgs = [] } = options;
  const [command, ...rest] = [...through, process.execPath, ...nodeArgs, TENON, ...args];
  return startCommand(command, rest, options);
}

/** Runs `tenon` to its end. */
export function tenon(args: string[], options: CommandOptions = {}) {
  return startTenon(args, options).exited;
}
