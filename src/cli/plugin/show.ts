import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ConnectionError } from "../../client/errors.js";
import { configFields, type ConfigField } from "../../programs/config-fields.js";
import { readPayloadContract } from "../../programs/payload-contract.js";
import { payloadMessages, type PayloadField, type PayloadMessage } from "../../programs/payload-fields.js";
import { platformName } from "../../programs/platforms.js";
import { CONFIG_SCHEMA_FILE, DESCRIPTOR_FILE, programId } from "../../programs/program.js";
import { builtInPrograms } from "../../runner/program-store.js";
import { connect, type ConnectionOptions } from "../connection.js";
import { colours } from "../output/colours.js";
import { printJson, safe, safeLines } from "../output/text.js";
import { fetchPrograms, programRoute, selectProgram, type ProgramSummary } from "./installed-programs.js";

interface Contract {
  readonly program: ProgramSummary;
  readonly schema: Buffer;
  readonly descriptor: Buffer;
}

export async function showProgram(reference: string, options: ConnectionOptions & { json?: boolean }): Promise<void> {
  const { program, schema, descriptor } = await findContract(reference, options);
  const config = configFields(JSON.parse(schema.toString()));
  const { source, sink } = readPayloadContract(descriptor, program.interface);
  const [sourcePayload, sinkPayload] = [source, sink].map((root) => root && payloadMessages(root));
  if (options.json) return printJson({ ...program, config, sourcePayload, sinkPayload });

  const id = programId(program);
  const platforms = program.platforms.map(platformName).join(", ");
  const sections = [
    [
      `${colours.bold(id)}  ${safe(program.displayName)}`,
      safeLines(program.description),
      `${program.interface}, on ${platforms}`,
    ],
    [colours.bold("Config"), ...orNone(config.flatMap(configLines))],
    sourcePayload && payloadLines("Source payload: event.payload", sourcePayload, (field) => field.name),
    sinkPayload &&
      payloadLines(`Sink payload: registry:getBuilder("${id}"), with build() and clear()`, sinkPayload, (field) =>
        field.builderMethods.join(", "),
      ),
  ];
  console.log(sections.flatMap((lines) => (lines ? [lines.join("\n")] : [])).join("\n\n"));
}

/** A script's author may have no Runner at hand, and needs none to look at a built-in. */
async function findContract(reference: string, options: ConnectionOptions): Promise<Contract> {
  try {
    const client = await connect(options);
    const program = selectProgram(reference, await fetchPrograms(client));
    const read = async (file: string): Promise<Buffer> =>
      (await client.send("GET", `${programRoute(program)}/${file}`)).body;
    return { program, schema: await read("config-schema"), descriptor: await read("payload-contract") };
  } catch (error) {
    const namesRunner = options.socket ?? options.url ?? process.env.TENON_SOCKET;
    if (!(error instanceof ConnectionError) || namesRunner) throw error;
    const builtIn = (await builtInPrograms()).find(({ manifest }) =>
      [manifest.programName, programId(manifest)].includes(reference),
    );
    if (!builtIn) throw error;
    const read = (file: string): Promise<Buffer> => readFile(join(builtIn.directory, file));
    return {
      program: builtIn.manifest,
      schema: await read(CONFIG_SCHEMA_FILE),
      descriptor: await read(DESCRIPTOR_FILE),
    };
  }
}

function configLines(field: ConfigField): string[] {
  const fallback = field.default === undefined ? "" : `, default ${JSON.stringify(field.default)}`;
  return entryLines(field.name, field.type + (field.required ? ", required" : fallback), field.description);
}

function payloadLines(
  heading: string,
  messages: readonly PayloadMessage[],
  nameOf: (field: PayloadField) => string,
): string[] {
  return messages.flatMap(({ name, fields }, index) => [
    index === 0 ? colours.bold(heading) : `Fields of ${safe(name)}`,
    ...orNone(fields.flatMap((field) => entryLines(nameOf(field), field.type, field.description))),
  ]);
}

function entryLines(name: string, type: string, description: string): string[] {
  return [`  ${safe(name)}  ${colours.dim(safe(type))}`, ...(description ? [`      ${safe(description)}`] : [])];
}

function orNone(lines: string[]): string[] {
  return lines.length > 0 ? lines : ["  no fields"];
}
