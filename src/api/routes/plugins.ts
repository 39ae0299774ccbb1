import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { CONFIG_SCHEMA_FILE, DESCRIPTOR_FILE, type Manifest, type Program } from "../../programs/program.js";
import { Refusal, shuttingDown } from "../../runner/refusal.js";
import { jsonReply, type Call, type Route } from "../route.js";
import { binary, listOf, object, oneOf, program, text, type Schema } from "../schemas.js";

const location = { Location: { ...text, description: "The Program's path." } };

export const pluginRoutes: Route[] = [
  {
    method: "GET",
    url: "/plugins",
    access: "admin",
    operationId: "listPlugins",
    summary: "List the Programs, built-ins included",
    query: { interface: { ...oneOf("source", "sink"), description: "Only those that offer it." } },
    queryError: "invalid_plugin_filter",
    replies: { 200: jsonReply("Sorted by name and version.", object({ plugins: listOf(program) })) },
    handle: ({ runner, query }) => ({
      plugins: runner.services.programs
        .list()
        .filter(({ manifest }) => manifest.interface.includes(query.interface ?? ""))
        .map(describe),
    }),
  },
  {
    method: "POST",
    url: "/plugins",
    access: "admin",
    operationId: "installPlugin",
    summary: "Install a Program from its .tar.gz",
    body: { "application/octet-stream": binary, "application/vnd.apache.tenon.plugin+tar+gzip": binary },
    replies: {
      201: { ...jsonReply("Installed.", program), headers: location },
      204: { description: "The same files were installed already.", headers: location },
    },
    errors: [
      "plugin_version_conflict",
      "plugin_built_in",
      "plugin_package_too_large",
      "plugin_package_invalid",
      "plugin_manifest_invalid",
      "plugin_config_schema_invalid",
      "plugin_payload_contract_invalid",
      "plugin_platform_mismatch",
      "runner_shutting_down",
    ],
    async handle({ runner, request, reply }: Call): Promise<unknown> {
      if (runner.stopping) throw shuttingDown();
      const installed = await runner.installProgram(request.raw);
      const { programName, exactVersion } = installed.program.manifest;
      reply.header("location", `/plugins/${programName}/${exactVersion}`);
      return installed.created ? reply.code(201).send(describe(installed.program)) : reply.code(204).send();
    },
  },
  {
    method: "GET",
    url: "/plugins/:name/:version",
    access: "admin",
    operationId: "getPlugin",
    summary: "Describe a Program",
    replies: { 200: jsonReply("The Program.", program) },
    errors: ["plugin_not_found"],
    handle: (call) => describe(programOf(call)),
  },
  {
    method: "DELETE",
    url: "/plugins/:name/:version",
    access: "admin",
    operationId: "removePlugin",
    summary: "Remove a Program that no Document uses",
    replies: { 204: { description: "Removed." } },
    errors: ["plugin_not_found", "plugin_in_use", "plugin_built_in", "runner_shutting_down"],
    async handle({ runner, reply, params: { name = "", version = "" } }: Call): Promise<unknown> {
      if (!(await runner.removeProgram(name, version))) throw notFound();
      return reply.code(204).send();
    },
  },
  fileRoute("config-schema", CONFIG_SCHEMA_FILE, "application/schema+json", {
    operationId: "getPluginConfigSchema",
    summary: "Read the JSON Schema of a Program's config",
    schema: { type: ["object", "boolean"] },
  }),
  fileRoute("payload-contract", DESCRIPTOR_FILE, "application/x-protobuf", {
    operationId: "getPluginPayloadContract",
    summary: "Read the FileDescriptorSet of a Program's payloads",
    schema: binary,
  }),
];

function fileRoute(
  segment: string,
  file: string,
  mediaType: string,
  { schema, ...names }: Pick<Route, "operationId" | "summary"> & { readonly schema: Schema },
): Route {
  return {
    method: "GET",
    url: `/plugins/:name/:version/${segment}`,
    access: "admin",
    ...names,
    replies: { 200: { description: `The package's ${file}.`, content: { [mediaType]: schema } } },
    errors: ["plugin_not_found"],
    async handle(call: Call): Promise<unknown> {
      const content = await readFile(join(programOf(call).directory, file));
      return call.reply.type(mediaType).send(content);
    },
  };
}

function programOf({ runner, params: { name = "", version = "" } }: Call): Program {
  const found = runner.services.programs.find(name, version);
  if (!found) throw notFound();
  return found;
}

function notFound(): Refusal {
  return new Refusal("plugin_not_found", "No Program has that name and version. GET /plugins lists them.");
}

function describe({ manifest }: Program): Omit<Manifest, "command"> {
  const { programName, exactVersion, displayName, description, platforms } = manifest;
  return { programName, exactVersion, displayName, description, interface: manifest.interface, platforms };
}
