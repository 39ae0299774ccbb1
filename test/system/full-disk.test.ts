import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCommand } from "../support/command.js";
import { extraPackage, idle } from "../support/idle-documents.js";
import { startRunner } from "../support/runner.js";
import { scratchDirectory } from "../support/scratch.js";
import { until } from "../support/until.js";

/** A 1 MiB file system in a mount namespace of its own, which ends with the test. Its path goes through /proc. */
async function smallDisk(directory: string) {
  const mountPoint = join(directory, "disk");
  mkdirSync(mountPoint);
  const script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec sleep infinity';
  const { child, output } = startCommand("unshare", ["--mount", "--map-root-user", "sh", "-c", script, mountPoint]);
  await until(() => output.stdout || output.stderr);
  expect(output).toEqual({ stdout: "mounted\n", stderr: "" });
  return `/proc/${child.pid}/root${mountPoint}`;
}

test("on a full disk, writes fail clearly, and what was saved stays, runs and survives a restart", async () => {
  const directory = scratchDirectory();
  const disk = await smallDisk(directory);
  const stateDirectory = join(disk, "state");
  const options = { directory, config: { stateDirectory, http: { socketPath: "state/tenon.sock" } } };
  let runner = await startRunner(options);
  const { documentEtag } = await runner.apply(idle("p"));
  await until(() => readdirSync(join(stateDirectory, "documents")).some((name) => name.endsWith(".applied")));
  expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(2 ** 21))).toThrow("ENOSPC");

  const noRoom = expect.stringMatching(/ENOSPC.*Make room/);
  for (const document of [idle("p", "-- 2"), idle("other")]) {
    expect((await runner.put(document)).json.error).toEqual({ code: "tenon_document_store_failed", message: noRoom });
  }
  expect(await runner.request("POST", "/plugins", extraPackage())).toMatchObject({
    status: 500,
    json: { error: { message: noRoom } },
  });
  expect(readdirSync(join(stateDirectory, "programs"))).toEqual([]);

  await runner.stop("SIGKILL");
  runner = await startRunner(options);
  expect((await runner.request("GET", "/documents")).json.documents).toEqual([{ id: "p", etag: documentEtag }]);
  await runner.untilRunning("p");

  rmSync(join(disk, "filler"));
  await runner.apply(idle("p", "-- 2"));
  await runner.stop();
});
