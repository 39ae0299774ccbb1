// The schemas that ship with Tenon are compiled by ajv when it is built, so checking against them never loads ajv.
import type { ErrorObject, Options } from "ajv";
import { createRequire } from "node:module";
import { installedPath } from "../platform/installation.js";

export interface Validator {
  (value: unknown): boolean;
  errors?: ErrorObject[] | null;
}

/** As JSON Schema 2020-12 has it, unknown keywords are ignored and `format` only annotates. */
export const AJV_OPTIONS = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  strict: false,
  validateFormats: false,
  multipleOfPrecision: 9,
  logger: false,
} as const satisfies Options;

/** `name` is that of a file in schemas/ without its endings, or the id of a built-in Program. */
export function validatorPath(name: string): string {
  return installedPath("dist", "validators", `${name}.cjs`);
}

export function shippedValidator(name: string): Validator {
  return createRequire(validatorPath(name))(validatorPath(name)) as Validator;
}
