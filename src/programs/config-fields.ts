import { segmentsOf } from "../document/json-node.js";

const MAX_DEPTH = 8;
const MAX_FIELDS = 1000;

export interface ConfigField {
  /** Such as `source.subscriptions[].filter`. */
  readonly name: string;
  readonly type: string;
  /** Whether its parent object must have it. */
  readonly required: boolean;
  readonly default?: unknown;
  readonly description: string;
}

interface Schema {
  readonly $ref?: string;
  readonly type?: string | string[];
  readonly enum?: unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly description?: string;
  readonly properties?: Record<string, Schema>;
  readonly required?: string[];
  readonly items?: Schema;
}

/** The fields that a config schema declares, each followed by those inside it. */
export function configFields(root: unknown): ConfigField[] {
  const fields: ConfigField[] = [];
  function follow(schema: Schema): Schema {
    if (!schema.$ref?.startsWith("#")) return schema;
    const target = segmentsOf(schema.$ref.slice(1)).reduce((parent, key) => (Object(parent) as never)[key], root);
    return { ...(target as Schema), ...schema };
  }
  function visit(parent: Schema, prefix: string, depth: number): void {
    for (const [key, declared] of Object.entries(depth < MAX_DEPTH ? (parent.properties ?? {}) : {})) {
      if (fields.length >= MAX_FIELDS) return;
      const schema = follow(declared);
      const items = schema.items && follow(schema.items);
      const name = prefix + key;
      fields.push({
        name,
        type: items ? `array of ${typeOf(items)}` : typeOf(schema),
        required: parent.required?.includes(key) ?? false,
        default: schema.default,
        description: schema.description ?? "",
      });
      visit(items ?? schema, items ? `${name}[].` : `${name}.`, depth + 1);
    }
  }
  visit(follow(root as Schema), "", 0);
  return fields;
}

function typeOf(schema: Schema): string {
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  return (values?.map((value) => JSON.stringify(value)) ?? [schema.type ?? "any"].flat()).join(" | ");
}
