import { expect, test } from "vitest";
import { startApi } from "../../support/api.js";
import { DUMMY, STDOUT } from "../../support/documents.js";
import { EXTRA, extraPackage, idle, waiting } from "../../support/idle-documents.js";

const pathOf = (program: string) => `/plugins/${program.replace("@", "/")}`;

test("a waiting Document starts when its Program is installed, which then stays until nothing uses it", async () => {
  const runner = await startApi();
  const { call } = runner;
  await runner.put(waiting("p"));
  await runner.untilStatus("p", (now) => now.state === "unready");
  expect((await call("GET", "/pipelines/p")).json.runtimeIssues).toMatchObject([{ code: "plugin_program_missing" }]);

  const location = pathOf(EXTRA);
  expect(await call("POST", "/plugins", extraPackage())).toMatchObject({ status: 201, headers: { location } });
  await runner.untilRunning("p");
  expect(await call("POST", "/plugins", extraPackage())).toMatchObject({ status: 204, headers: { location } });
  expect((await call("POST", "/plugins", extraPackage("// other"))).json.error.code).toBe("plugin_version_conflict");

  const inUse = { code: "plugin_in_use", referencedBy: ["p"] };
  expect((await call("DELETE", location)).json.error).toMatchObject(inUse);
  await runner.put(idle("p", "error('the earlier Document runs on')"));
  await runner.untilStatus("p", (now) => now.state === "unready");
  expect((await call("DELETE", location)).json.error).toMatchObject(inUse);
  expect((await call("DELETE", pathOf(STDOUT))).json.error.code).toBe("plugin_built_in");

  await runner.apply(idle("p"));
  expect((await call("DELETE", location)).status).toBe(204);
  expect((await call("GET", location)).json.error.code).toBe("plugin_not_found");
  expect((await call("DELETE", location)).json.error.code).toBe("plugin_not_found");
});

test("Programs are listed by interface with their contracts, and a bad upload gets its code", async () => {
  const { call } = await startApi();
  const listed = async (query: string) => (await call("GET", `/plugins${query}`)).json.plugins;
  const interfaces = async (query: string) => new Set((await listed(query)).map((program) => program.interface));
  expect(await interfaces("?interface=source")).toEqual(new Set(["source", "source-and-sink"]));
  expect(await interfaces("?interface=sink")).toEqual(new Set(["sink", "source-and-sink"]));
  expect(await listed("")).toContainEqual((await call("GET", pathOf(DUMMY))).json);
  expect((await call("GET", "/plugins?interface=both")).json.error.code).toBe("invalid_plugin_filter");
  expect((await call("GET", `${pathOf(STDOUT)}/config-schema`)).json.type).toBe("object");
  expect((await call("GET", `${pathOf(STDOUT)}/payload-contract`)).text).toContain("SinkRecordPayload");

  const { headers, body } = extraPackage();
  expect((await call("POST", "/plugins", { body })).json.error.code).toBe("unsupported_media_type");
  for (const bad of [body.subarray(0, 200), Buffer.alloc(8 * 2 ** 20, "no archive"), ""]) {
    expect((await call("POST", "/plugins", { headers, body: bad })).json.error.code).toBe("plugin_package_invalid");
  }
});
