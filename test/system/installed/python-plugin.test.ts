import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY, tenon } from "../../support/command.js";
import { startRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";

const EXAMPLE = `${REPOSITORY}examples/python-plugin`;
const QUERY = `import json, sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=30) as database:
    print(json.dumps(database.execute(sys.argv[2]).fetchall()))`;

test("a Document waits for the Python plugin, which then delivers, fails single rows, restarts and stops", async () => {
  const runner = await startRunner();
  const sql = (statement: string) =>
    JSON.parse(
      execFileSync("python3", ["-c", QUERY, join(runner.directory, "queue.db"), statement], { encoding: "utf8" }),
    );
  const drained = () =>
    until(
      () => sql("SELECT id FROM outbox WHERE error IS NULL").length === 0,
      () => runner.output.stderr,
    );

  await runner.put(readFileSync(`${EXAMPLE}/shout.jsonc`, "utf8"), "shout");
  await runner.untilStatus("shout", ({ state }) => state === "unready");
  expect(await tenon(["plugin", "install", EXAMPLE, "--socket", runner.socketPath])).toMatchObject({ status: 0 });
  const { pluginInstances } = await runner.untilRunning("shout");

  // A body that is not UTF-8 fails in the script, and one of 300,000 bytes is over maxRecordBytes.
  sql("INSERT INTO outbox (body) VALUES ('hello'), (''), (x'ff'), (zeroblob(300000)), (printf('%.100000c', 'x'))");
  await drained();
  expect(sql("SELECT body FROM inbox ORDER BY id").flat()).toEqual(["HELLO", "", "X".repeat(100000)]);
  expect(sql("SELECT error FROM outbox ORDER BY id").flat()).toEqual([
    expect.stringContaining("UTF-8"),
    expect.stringContaining("maxRecordBytes"),
  ]);

  sql(
    "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) INSERT INTO outbox (body) SELECT 'row ' || i FROM n",
  );
  process.kill(pluginInstances[0].pid, "SIGKILL");
  await drained();
  expect(sql("SELECT count(DISTINCT body) FROM inbox WHERE body LIKE 'ROW %'")).toEqual([[1000]]);

  const { status, stderr } = await runner.stop();
  expect(status).toBe(0);
  expect(stderr).not.toMatch(/Traceback|timed out/);
});

test("the example's descriptor is that of its .proto", () => {
  const args = ["build", EXAMPLE, "--as-file-descriptor-set", "-o", "-#format=binpb"];
  expect(readFileSync(`${EXAMPLE}/payload.descriptor.pb`)).toEqual(
    execFileSync(`${REPOSITORY}node_modules/.bin/buf`, args),
  );
});
