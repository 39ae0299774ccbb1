import { create, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Pax } from "tar/pax";
import { expect, test } from "vitest";
import { archiveOf, descriptorOf, packageOf, tarEntries, tarEntry, withManifest } from "../../support/packages.js";
import { sharedRunner } from "../../support/shared-runner.js";
import { until } from "../../support/until.js";

const HEADERS = { "content-type": "application/vnd.apache.tenon.plugin+tar+gzip" };
const MIB = 2 ** 20;
const shared = sharedRunner();

const withEntry = (...entry: Parameters<typeof tarEntry>) => packageOf({}, tarEntry(...entry));
const withLongPath = (path: string) => packageOf({}, new Pax({ path }).encode(), tarEntry("short"));
const withSchema = (schema) => packageOf({ "config.schema.json": schema });
const withDescriptor = (descriptor) => packageOf({ "payload.descriptor.pb": descriptor });
const repeated = (part: Buffer, times: number) => Buffer.concat(Array(times).fill(part));

function descriptorWith({ syntax = "proto3", field = [], dependency = [] }) {
  const messageType = [{ name: "SourceRecordPayload", field }, { name: "SinkRecordPayload" }];
  return toBinary(
    FileDescriptorSetSchema,
    create(FileDescriptorSetSchema, { file: [{ name: "p.proto", syntax, messageType, dependency }] }),
  );
}

/** 100,001 entries, from a few paths that each imply many folders. */
const manyEntries = () =>
  packageOf({}, ...Array.from({ length: 2500 }, (_, index) => tarEntry(`${index}/${"d/".repeat(40)}f`)));

const REFUSALS: Record<string, Record<string, [archive: () => Buffer, cause: string]>> = {
  "422 plugin_package_invalid": {
    "a path that climbs out": [() => withEntry("lib/../../../escaped"), '".."'],
    "a path that climbs out in an extended header": [() => withLongPath("../escaped"), '".."'],
    "an absolute path": [() => withEntry("/escaped"), "absolute"],
    "a name too long to store": [() => withLongPath("x".repeat(300)), "255 bytes"],
    "a symbolic link": [() => withEntry("link", "", { type: "SymbolicLink", linkpath: "main.js" }), "is a link"],
    "a hard link": [() => withEntry("link", "", { type: "Link", linkpath: "main.js" }), "is a link"],
    "a device": [() => withEntry("device", "", { type: "CharacterDevice" }), "neither a file nor a folder"],
    "a pipe": [() => withEntry("pipe", "", { type: "FIFO" }), "neither a file nor a folder"],
    "a sparse file": [() => withEntry("sparse", "", { type: "SparseFile" }), "neither a file nor a folder"],
    "a repeated path": [() => withEntry("./main.js"), "twice"],
    "a file used as a folder": [() => withEntry("main.js/inside"), "which is a file"],
    "no body": [() => Buffer.alloc(0), "cut off"],
    "a cut-off archive": [() => packageOf().subarray(0, -20), "cut off"],
    "a cut-off tar in whole gzip": [() => gzipSync(Buffer.concat(tarEntries())), "whole tar"],
    "a wrong checksum": [() => Buffer.concat([packageOf().subarray(0, -8), Buffer.alloc(8)]), "damaged"],
    "a plain tar": [() => Buffer.concat(tarEntries()), "gzip"],
    "megabytes that are no archive": [() => Buffer.alloc(20 * MIB, "x"), "gzip"],
    "a link ahead of megabytes": [
      () => archiveOf([tarEntry("link", "", { type: "Link", linkpath: "x" }), tarEntry("bulk", randomBytes(4 * MIB))]),
      "is a link",
    ],
    "gzip that holds no tar": [() => gzipSync("text ".repeat(500)), "valid tar"],
    "two layers of gzip": [() => gzipSync(packageOf()), "twice"],
    "no descriptor": [() => withDescriptor(undefined), "no payload.descriptor.pb"],
    "its files in a folder": [() => archiveOf([tarEntry("probe/manifest.json")]), "the folder's contents"],
  },
  "413 plugin_package_too_large": {
    "a bomb of 5 GiB": [
      () =>
        Buffer.concat([
          gzipSync(tarEntry("bomb", "", { size: 5120 * MIB })),
          repeated(gzipSync(Buffer.alloc(8 * MIB)), 640),
        ]),
      "4 GiB",
    ],
    "a bomb behind the archive's end": [
      () => Buffer.concat([packageOf(), repeated(gzipSync(Buffer.alloc(8 * MIB)), 640)]),
      "far more",
    ],
    "too many entries": [manyEntries, "100,000"],
  },
  "422 plugin_manifest_invalid": {
    "a manifest that is not JSON": [() => packageOf({ "manifest.json": "{name: 1}" }), "manifest.json:1:2"],
    "an unknown field": [() => packageOf(withManifest({ commands: [] })), 'did you mean "command"?'],
    "a missing field": [() => packageOf(withManifest({ description: undefined })), '"description"'],
    "a name that is a path": [() => packageOf(withManifest({ programName: "../../a.b.c" })), "programName"],
    "a title of two lines": [() => packageOf(withManifest({ displayName: "a\nb" })), "one line"],
    "an empty command": [() => packageOf(withManifest({ command: [] })), "command must not be empty"],
    "a huge manifest": [() => packageOf({ "manifest.json": " ".repeat(5 * MIB) }), "4 MiB"],
  },
  "422 plugin_config_schema_invalid": {
    "a schema with a comment": [() => withSchema("{} // any"), "plain JSON"],
    "a schema that breaks the rules of schemas": [() => withSchema({ required: "a" }), "required must be an array"],
    "an older dialect": [() => withSchema({ $schema: "http://json-schema.org/draft-07/schema#" }), "2020-12"],
    "a reference to another file": [() => withSchema({ $ref: "other.json" }), "leaves the file"],
    "such a reference that nothing uses": [
      () => withSchema({ $defs: { a: { $ref: "urn:example:other#/a" } } }),
      "leaves the file",
    ],
    "a reference to nothing": [() => withSchema({ $ref: "#/$defs/absent" }), "leads nowhere"],
    "a reference to itself": [() => withSchema({ $ref: "#" }), "circle"],
    "a broken pattern": [() => withSchema({ pattern: "(" }), "regular expression"],
    "an asynchronous schema": [() => withSchema({ $async: true }), "$async"],
  },
  "422 plugin_payload_contract_invalid": {
    "a .proto in place of its descriptor": [() => withDescriptor('syntax = "proto3";'), "protoc"],
    "a payload too few": [() => withDescriptor(descriptorOf("stdout-sink")), "no top-level SourceRecordPayload"],
    "a payload too many": [() => packageOf(withManifest({ interface: "sink" })), "a top-level SourceRecordPayload"],
    proto2: [() => withDescriptor(descriptorWith({ syntax: "proto2" })), "proto3"],
    "an import that is left out": [
      () => withDescriptor(descriptorWith({ dependency: ["other.proto"] })),
      "other.proto",
    ],
    "a repeated field number": [
      () => withDescriptor(descriptorWith({ field: ["a", "b"].map((name) => ({ name, number: 1, type: 9 })) })),
      "SourceRecordPayload.b",
    ],
  },
  "422 plugin_platform_mismatch": {
    "another platform": [
      () =>
        packageOf(
          withManifest({
            platforms: [{ os: process.platform === "linux" ? "darwin" : "linux", architecture: "arm64" }],
          }),
        ),
      "this host is",
    ],
  },
};

const storeOf = (runner) => readdirSync(join(runner.stateDirectory, "programs"), { recursive: true });

for (const [answer, cases] of Object.entries(REFUSALS)) {
  test.each(Object.entries(cases))(
    `a package with %s gets ${answer}, and leaves nothing`,
    async (_, [archive, cause]) => {
      const { runner } = shared();
      const { status, json } = await runner.request("POST", "/plugins", { headers: HEADERS, body: archive() });
      expect(`${status} ${json.error?.code}`).toBe(answer);
      expect(json.error.message).toContain(cause);
      expect(storeOf(runner)).toEqual([]);
      expect(readdirSync(runner.stateDirectory)).not.toContain("escaped");
    },
  );
}

test("an upload streams to disk, and goes when its client does", async () => {
  const { runner } = shared();
  const archive = withEntry("bulk", randomBytes(MIB));
  const upload = request({ socketPath: runner.socketPath, method: "POST", path: "/plugins", headers: HEADERS });
  upload.on("error", () => undefined).write(archive.subarray(0, MIB / 2));
  await until(() => storeOf(runner).some((path) => path.endsWith(".tar.gz")));
  upload.destroy();
  await expect.poll(() => storeOf(runner)).toEqual([]);
});

test("after all that the Runner is healthy, was never large, and takes a good package", async () => {
  const { runner } = shared();
  expect((await runner.request("GET", "/health")).json.status).toBe("ok");
  expect((await runner.request("POST", "/plugins", { headers: HEADERS, body: packageOf() })).status).toBe(201);
  if (process.platform !== "linux") return;
  const peakKiB = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${runner.child.pid}/status`, "utf8"))![1];
  expect(Number(peakKiB) / 1024).toBeLessThan(400);
});
