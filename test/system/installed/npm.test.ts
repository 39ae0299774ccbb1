// Tenon as npm's users get it, outside the checkout. These tests need the registry, for Tenon's dependencies alone.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REPOSITORY, startCommand } from "../../support/command.js";
import { fileToFile, lineScript } from "../../support/documents.js";
import { examplesIn, saveExamples } from "../../support/page-examples.js";
import { linesOf, scratchDirectory } from "../../support/scratch.js";
import { until } from "../../support/until.js";

const QUIET_NPM = { npm_config_audit: "false", npm_config_fund: "false", npm_config_prefer_offline: "true" };
const INSTALL_TIMEOUT_MS = 600_000;
const cleanUps: (() => unknown)[] = [];
const root = scratchDirectory((cleanUp) => void cleanUps.push(cleanUp));
const [checkout, fromPack] = [join(root, "checkout"), join(root, "from-pack")];

const envOf = (installation: string) => ({
  ...QUIET_NPM,
  PATH: join(installation, "node_modules/.bin") + delimiter + process.env.PATH,
  TENON_SOCKET: join(root, "state/tenon.sock"),
});

function shell(script: string, cwd: string, installation = fromPack) {
  const env = { ...process.env, ...envOf(installation) };
  try {
    return execFileSync("sh", ["-ec", script], {
      cwd,
      env,
      encoding: "utf8",
      stdio: "pipe",
      timeout: INSTALL_TIMEOUT_MS,
    });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

function install(source: string, folder: string) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  shell(`npm install ${source}`, folder);
}

function runsADocument(installation: string) {
  writeFileSync(join(installation, "in.txt"), "one\ntwo\n");
  const document = fileToFile({ script: lineScript("string.upper(line)"), source: { follow: false } });
  writeFileSync(join(installation, "copy.jsonc"), JSON.stringify(document));
  shell("tenon run copy.jsonc --exit-when-done", installation, installation);
  expect(linesOf(join(installation, "out.txt"))).toEqual(["ONE", "TWO"]);
}

beforeAll(() => {
  // A copy, because `npm pack` builds, and other tests are running from this dist/.
  const sources = shell("git ls-files --cached --others --exclude-standard -z", REPOSITORY).split("\0").slice(0, -1);
  const copy = (path: string) =>
    cpSync(REPOSITORY + path, join(checkout, path), { recursive: true, preserveTimestamps: true });
  sources.filter((path) => existsSync(REPOSITORY + path)).forEach(copy);
  shell("git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy", checkout);
  copy("dist");
  symlinkSync(`${REPOSITORY}node_modules`, join(checkout, "node_modules"));
  shell("npm pack --pack-destination ..", checkout);
  install(
    join(
      root,
      readdirSync(root).find((name) => name.endsWith(".tgz"))!,
    ),
    fromPack,
  );
}, INSTALL_TIMEOUT_MS);

afterAll(() => cleanUps.forEach((cleanUp) => cleanUp()));

test("installed from npm pack, it runs a Document", () => runsADocument(fromPack));

test("installed from a git URL, it runs a Document", { timeout: INSTALL_TIMEOUT_MS }, () => {
  install(`git+file://${checkout}`, join(root, "from-git"));
  runsADocument(join(root, "from-git"));
});

test("the author's guide leads from a new project to a delivered record", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const start = (args: string[], cwd: string) => startCommand("tenon", args, { cwd, env: envOf(fromPack) });
  writeFileSync(join(root, "runner.jsonc"), '{"stateDirectory": "state"}');
  const runner = start(["serve", "--config", "runner.jsonc"], root);
  await until(
    () => existsSync(join(root, "state/tenon.sock")),
    () => runner.output.stderr,
  );
  shell(examplesIn("writing-plugins.md", "sh")[0], root);
  await until(() => shell("tenon logs example", root).includes("example: record 1"));
  runner.child.kill();
  await runner.exited;

  // The guide's own Source and Sink, in place of the template's.
  const project = join(root, "com.example.meter");
  saveExamples("writing-plugins.md", project);
  shell("npm run build && mkdir incoming && echo hello > incoming/first", project);
  const run = start(["run", "example.jsonc", "--plugin", "."], project);
  await until(
    () => readdirSync(join(project, "incoming")).length === 0,
    () => run.output.stderr,
  );
  expect(linesOf(join(project, "example.txt"))).toEqual(["record 1"]);

  // Both the payloads and the SDK are typed.
  const sink = join(project, "src/sink.ts");
  writeFileSync(
    sink,
    readFileSync(sink, "utf8").replace("{ message }", "{ mesage: message }").replace(".refuse", ".reject"),
  );
  expect(() => shell("npm run build", project)).toThrow(/'mesage' does not exist.*'reject' does not exist/s);
});

test("a project with one interface builds, and its example is valid", { timeout: INSTALL_TIMEOUT_MS }, () => {
  shell("tenon plugin new source --interface source && tenon plugin new sink --interface sink", root);
  shell("npm install && ln -s ../source/node_modules ../sink/", join(root, "source"));
  for (const kind of ["source", "sink"]) {
    expect(shell("npm run build && tenon validate example.jsonc --plugin .", join(root, kind))).toContain(": valid");
  }
});
