import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TENON, tenon } from "../../support/command.js";
import { fileToFile, instanceOf } from "../../support/documents.js";
import { startRunner, type TestRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

/** A shell in a tmux server of the test's own, in which `tenon` finds the Runner. */
function openTerminal(runner: TestRunner) {
  const env = { ...process.env, TENON_SOCKET: runner.socketPath, LC_ALL: "C.UTF-8", NO_COLOR: "", PS1: "$ " };
  const server = ["-u", "-f", "/dev/null", "-S", join(runner.directory, "tmux.sock")];
  const tmux = (...args: string[]) => execFileSync("tmux", [...server, ...args], { encoding: "utf8", env });
  tmux("new-session", "-d", "-x", "100", "-y", "24", "sh");
  onTestFinished(() => void tmux("kill-server"));
  const screen = (...flags: string[]) => tmux("capture-pane", "-p", ...flags);
  return {
    tmux,
    screen,
    press: (...keys: string[]) => tmux("send-keys", ...keys),
    run: (line: string) => tmux("send-keys", `'${process.execPath}' '${TENON}' ${line}; echo "exit $?"`, "Enter"),
    shows: (pattern: RegExp) =>
      until(
        () => pattern.exec(screen()),
        () => `${pattern} in\n${screen()}`,
      ),
  };
}

test("top shows live rates and trouble, follows keys and size, rides out a restart, and restores the terminal", async () => {
  const runner = await startRunner();
  const feed = setInterval(() => appendFileSync(join(runner.directory, "in.txt"), "line\n"), 20);
  onTestFinished(() => clearInterval(feed));
  await runner.apply(fileToFile());
  const terminal = openTerminal(runner);
  terminal.press("echo before-top", "Enter");
  terminal.run("top --interval 0.2");
  await terminal.shows(/^› copy +● running +[1-9]/m);
  expect(terminal.screen("-e")).toContain("\x1b[32m● running");

  const broken = fileToFile({ id: "温度 \u202e$(id)" });
  broken.pluginInstances.output = instanceOf("com.example.absent@1.0.0");
  await runner.put(broken);
  await terminal.shows(/温度 \\u202e\$\(id\) +✖ unready.*\n.*copy[^]*com\.example\.absent@1\.0\.0 is not installed/);
  terminal.press("End", "Enter");
  await terminal.shows(/main +input → output[^]*tenon\.builtin\.file@1\.0\.0[^]*Esc back/);
  terminal.press("Escape");
  await terminal.shows(/^› copy.*\n[^]*Enter open/m);

  terminal.tmux("resize-window", "-x", "60", "-y", "12");
  await terminal.shows(/^ {2}PIPELINE +STATE +IN\/s +ERRORS .*MEMORY\n[^]*q quit\n$/m);

  await runner.stop();
  await terminal.shows(/Disconnected[^]*copy +● running +–/);
  await startRunner({ directory: runner.directory });
  await terminal.shows(/2 Pipelines: 1 failing[^]*copy +● running +[1-9]/);

  terminal.press("q");
  await terminal.shows(/before-top[^]*exit 0/);
  expect(terminal.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}")).toBe("0 1 1\n");
  terminal.press("clear; stty -a", "Enter");
  await terminal.shows(/\sicanon[^]*\secho\s/);
});

test("Ctrl-C ends top, colour is for a terminal without NO_COLOR, and a pipe is sent to status", async () => {
  const runner = await startRunner();
  const terminal = openTerminal(runner);
  terminal.run("top");
  await terminal.shows(/No Pipelines yet/);
  terminal.press("C-c");
  await terminal.shows(/exit 0/);

  await runner.apply(fileToFile());
  terminal.press("clear; export NO_COLOR=1", "Enter");
  terminal.run("status");
  await terminal.shows(/copy +. running[^]*exit 0/);
  expect(terminal.screen("-e")).not.toContain("\x1b[");
  expect(await tenon(["top", "--socket", runner.socketPath])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("needs a terminal"),
  });
});
