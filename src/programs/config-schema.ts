// Compiles a Program's config schema. This loads ajv and runs a stranger's patterns: keep it off the main thread.
import { Ajv2020, MissingRefError, type AnySchema } from "ajv/dist/2020.js";
import { schemaProblems } from "../document/schema-problems.js";
import { AJV_OPTIONS, type Validator } from "../document/validators.js";
import { quoted, visible } from "../document/wording.js";
import { messageOf } from "../platform/errors.js";

const DIALECT = "https://json-schema.org/draft/2020-12/schema";
const DATA_KEYWORDS = ["const", "enum", "default", "examples"];
const MAP_KEYWORDS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/** For a schema that `configSchemaProblem` has passed. */
export function compileConfigSchema(schema: unknown): Validator {
  return new Ajv2020({ ...AJV_OPTIONS, meta: false, validateSchema: false }).compile(schema as AnySchema) as Validator;
}

/** Says why a value cannot serve as a config schema, if it cannot. */
export function configSchemaProblem(schema: unknown): string | undefined {
  const { $schema = DIALECT, $async } = Object(schema) as Record<string, unknown>;
  if ($schema !== DIALECT && $schema !== `${DIALECT}#`) return `"$schema" must be "${DIALECT}", or absent`;
  if ($async) return '"$async" is not JSON Schema; remove it';
  const [problem] = schemaProblems(new Ajv2020(AJV_OPTIONS).getSchema(DIALECT) as Validator, schema, "the schema");
  if (problem) return problem.message;
  try {
    const outside = outsideReference(schema);
    if (outside !== undefined) return `the reference ${quoted(outside)} leaves the file; copy its target into "$defs"`;
    compileConfigSchema(schema)({});
    return undefined;
  } catch (error) {
    if (error instanceof MissingRefError) return `the reference ${quoted(error.missingRef)} leads nowhere; correct it`;
    if (error instanceof RangeError) return "its references go round in a circle; break it";
    return visible(messageOf(error).slice(0, 400));
  }
}

/** ajv resolves only the references that it reaches, which leaves out those in unused definitions. */
function outsideReference(root: unknown): string | undefined {
  const resources = new Set<string>();
  const references = new Map<string, string>();
  const resolve = (reference: string, base: string): string => new URL(reference.split("#")[0] || base, base).href;

  function walk(schema: unknown, outerBase: string): void {
    if (typeof schema !== "object" || schema === null) return;
    const { $id } = schema as { $id?: unknown };
    const base = typeof $id === "string" ? resolve($id, outerBase) : outerBase;
    resources.add(base);
    for (const [keyword, value] of Object.entries(schema) as [string, unknown][]) {
      if (typeof value === "string") {
        if (keyword === "$ref" || keyword === "$dynamicRef") references.set(resolve(value, base), value);
      } else if (MAP_KEYWORDS.includes(keyword)) for (const member of Object.values(value ?? {})) walk(member, base);
      else if (!DATA_KEYWORDS.includes(keyword)) walk(value, base);
    }
  }
  walk(root, "package:/config.schema.json");
  return [...references].find(([resource]) => !resources.has(resource))?.[1];
}
