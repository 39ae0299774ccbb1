import { readFileSync } from "node:fs";
import { join } from "node:path";
import { schemaProblems, type SchemaProblem } from "../document/schema-problems.js";
import { shippedValidator, type Validator } from "../document/validators.js";
import { messageOf } from "../platform/errors.js";
import { CONFIG_SCHEMA_FILE, programId, type Program } from "./program.js";

const MAX_PROBLEMS = 10;

/** How an instance's config breaks its Program's schema. Paths start at the config. */
export async function checkConfig(program: Program, configJson: string): Promise<SchemaProblem[]> {
  try {
    return schemaProblems(await validatorOf(program), JSON.parse(configJson), "the config").slice(0, MAX_PROBLEMS);
  } catch (error) {
    return [{ path: "", message: `its schema could not be applied (${messageOf(error)}); tell the plugin's author` }];
  }
}

async function validatorOf({ builtIn, manifest, directory }: Program): Promise<Validator> {
  if (builtIn) return shippedValidator(programId(manifest));
  const { compileConfigSchema } = await import("./config-schema.js");
  return compileConfigSchema(JSON.parse(readFileSync(join(directory, CONFIG_SCHEMA_FILE), "utf8")));
}
