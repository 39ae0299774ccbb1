import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, expect, test } from "vitest";
import { Checks } from "../../../src/runner/checks/checks.js";
import { ProgramStore } from "../../../src/runner/program-store.js";
import {
  archiveOf,
  packageFiles,
  packageOf,
  tarEntry,
  withManifest,
  writePackageFolder,
} from "../../support/packages.js";
import { scratchDirectory } from "../../support/scratch.js";

const PROBE = ["com.example.probe", "1.0.0"] as const;
const checks = new Checks("wasm");
afterAll(() => checks.close());

async function newStore() {
  const directory = join(scratchDirectory(), "programs");
  const reopen = () => ProgramStore.open(checks, directory);
  return { directory, reopen, store: await reopen() };
}

const install = (store: ProgramStore, archive: Buffer) => store.install(Readable.from([archive]));

test("an installed Program is there after a restart, read-only, with its executables", async () => {
  const { store, reopen } = await newStore();
  await install(store, packageOf({}, tarEntry("bin/deep/run", "#!/bin/sh", { mode: 0o4777 })));
  const program = (await reopen()).find(...PROBE);
  expect(program).toEqual(store.find(...PROBE));
  expect(statSync(join(program.directory, "bin/deep/run")).mode & 0o7777).toBe(0o500);
  expect(statSync(join(program.directory, "main.js")).mode & 0o7777).toBe(0o400);
});

test("the same files are the same package, however they are archived or arrive; other files conflict", async () => {
  const { store, reopen } = await newStore();
  expect((await install(store, packageOf())).created).toBe(true);
  const entries = packageFiles().map(([path, content]) =>
    tarEntry(`./${path}`, content, { mtime: new Date(), uid: 7 }),
  );
  const again = archiveOf([tarEntry("./", "", { type: "Directory" }), ...entries.reverse()]);
  const restarted = await reopen();
  expect((await restarted.install(Readable.from([...again].map((byte) => Buffer.of(byte))))).created).toBe(false);
  for (const changes of [{ "main.js": "other" }, { extra: "" }]) {
    await expect(install(restarted, packageOf(changes))).rejects.toMatchObject({ code: "plugin_version_conflict" });
  }
  expect(readFileSync(join(store.find(...PROBE).directory, "main.js"), "utf8")).toBe("// Never started.");
});

test("of rival uploads for one identity exactly one wins", async () => {
  const { store, directory } = await newStore();
  const outcomes = await Promise.allSettled(
    ["a", "b", "c", "d"].map((text) => install(store, packageOf({ "main.js": text }))),
  );
  expect(outcomes.map(({ reason }) => reason?.code ?? "won").sort()).toEqual([
    ...Array(3).fill("plugin_version_conflict"),
    "won",
  ]);
  expect(readdirSync(directory)).toHaveLength(1);
});

test("an identity can be longer than a file name", async () => {
  const { store, reopen } = await newStore();
  const exactVersion = `${"9".repeat(400)}.0.0`;
  await install(store, packageOf(withManifest({ exactVersion })));
  expect((await reopen()).find(PROBE[0], exactVersion)).toBeDefined();
});

test("removal takes effect at once, leaves nothing, and frees the identity", async () => {
  const { store, directory } = await newStore();
  await install(store, packageOf());
  const removal = store.remove(...PROBE);
  expect(store.find(...PROBE)).toBeUndefined();
  expect([await removal, await store.remove(...PROBE), await store.remove("..", "/")]).toEqual([true, false, false]);
  expect(readdirSync(directory)).toEqual([]);
  expect((await install(store, packageOf({ "main.js": "other" }))).created).toBe(true);
});

test("a built-in can be neither removed nor replaced", async () => {
  const { store } = await newStore();
  await expect(store.remove("tenon.builtin.file", "1.0.0")).rejects.toMatchObject({ code: "plugin_built_in" });
  const impostor = packageOf(withManifest({ programName: "tenon.builtin.file" }));
  await expect(install(store, impostor)).rejects.toMatchObject({ code: "plugin_version_conflict" });
});

test.each([
  ["files/main.js", ""],
  ["files/config.schema.json", '{"type":"string"}'],
  ["files/payload.descriptor.pb", undefined],
  ["record.json", ""],
  ["record.json", "{}"],
])("a package whose %s became %j is kept and reported, until it is installed again", async (path, content) => {
  const { store, reopen, directory } = await newStore();
  const { program } = await install(store, packageOf());
  await install(store, packageOf(withManifest({ exactVersion: "2.0.0" })));
  rmSync(join(program.directory, "..", path));
  if (content !== undefined) writeFileSync(join(program.directory, "..", path), content);

  const restarted = await reopen();
  expect(restarted.warnings()).toEqual([
    { code: "plugin_package_damaged", message: expect.stringContaining(PROBE.join("@")) },
  ]);
  expect(restarted.list().filter(({ builtIn }) => !builtIn)).toMatchObject([{ manifest: { exactVersion: "2.0.0" } }]);
  expect(readdirSync(directory)).toHaveLength(2);
  expect((await install(restarted, packageOf())).created).toBe(true);
  expect([...restarted.warnings(), ...(await reopen()).warnings()]).toEqual([]);
});

test("a damaged package keeps its identity until it is removed", async () => {
  const { store, reopen } = await newStore();
  rmSync(join((await install(store, packageOf())).program.directory, "main.js"));
  const restarted = await reopen();
  await expect(install(restarted, packageOf({ "main.js": "other" }))).rejects.toMatchObject({
    code: "plugin_version_conflict",
  });
  expect(await restarted.remove(...PROBE)).toBe(true);
  expect(restarted.warnings()).toEqual([]);
});

test("what a crash left of an upload goes at the next start", async () => {
  const { directory, reopen } = await newStore();
  mkdirSync(join(directory, ".work-interrupted/files"), { recursive: true });
  expect((await reopen()).warnings()).toEqual([]);
  expect(readdirSync(directory)).toEqual([]);
});

test("a local Program comes from a folder, a project's dist or an archive, which goes at the close", async () => {
  const scratch = scratchDirectory();
  const store = await ProgramStore.open(checks);
  writePackageFolder(join(scratch, "project/dist"), withManifest({ exactVersion: "2.0.0" }));
  writeFileSync(join(scratch, "three.tgz"), packageOf(withManifest({ exactVersion: "3.0.0" })));
  expect((await store.addLocal(writePackageFolder(join(scratch, "plain")))).directory).toBe(join(scratch, "plain"));
  expect((await store.addLocal(join(scratch, "project"))).directory).toBe(join(scratch, "project/dist"));
  const unpacked = await store.addLocal(join(scratch, "three.tgz"));
  await expect(store.addLocal(join(scratch, "plain"))).rejects.toThrow("was given before");
  await expect(store.addLocal(join(scratch, "absent"))).rejects.toThrow("no such file");
  expect(readdirSync(unpacked.directory)).toContain("main.js");
  await store.close();
  expect(() => readdirSync(unpacked.directory)).toThrow("ENOENT");
});
