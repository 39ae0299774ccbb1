// The Values stage of Save: the schema, with numbers judged by their literals, which a double would round.
import { isParallelism, wholeNumber } from "./exact-number.js";
import { MAX_ISSUES, type Finding } from "./findings.js";
import { nodeAt, plainValue, pointer, segmentsOf, sortedMembers, type JsonNode } from "./json-node.js";
import type { ParsedJsonc } from "./jsonc.js";
import { fieldName, schemaProblems, toFinding } from "./schema-problems.js";
import { shippedValidator } from "./validators.js";
import { quoted } from "./wording.js";

const SCHEMA_INVALID = "tenon_document.schema_invalid";
const MAX_UINT64 = 2n ** 64n - 1n;

interface NumberRule {
  readonly demand: string;
  /** Gives the issue's code if the literal breaks the rule. */
  readonly check: (literal: string) => string | undefined;
}

function rangeRule(minimum: bigint, maximum: bigint, codeAboveMaximum = SCHEMA_INVALID, shift = 0): NumberRule {
  return {
    demand: `must be a whole number from ${minimum} to ${maximum}`,
    check(literal) {
      const value = wholeNumber(literal, shift);
      if (value === undefined || value < minimum || value > MAX_UINT64) return SCHEMA_INVALID;
      return value > maximum ? codeAboveMaximum : undefined;
    },
  };
}

const FLOW_NUMBERS: Record<string, NumberRule> = {
  parallelism: {
    demand: "must be above 0 and at most 10: it is a ratio of the Runner's CPUs, not a count of channels",
    check: (literal) => (isParallelism(literal) ? undefined : SCHEMA_INVALID),
  },
  maxPendingRecords: rangeRule(1n, 2147483646n, "flow.pending_limit_invalid"),
  maxRecordBytes: rangeRule(1024n, 2147483632n, "flow.record_limit_invalid"),
};

const LIMIT_NUMBERS: Record<string, NumberRule> = {
  cpu: {
    ...rangeRule(1n, MAX_UINT64 / 1000n, SCHEMA_INVALID, 2),
    demand: "must be a number of cores with at most two decimals, from 0.01 to 184467440737095.51",
  },
  memoryBytes: rangeRule(1n, MAX_UINT64),
};

export function checkValues({ root }: ParsedJsonc): Finding[] {
  const fromSchema = schemaProblems(shippedValidator("document"), outline(root), "the Document")
    .filter(({ path, key }) => key !== undefined || !isJudgedHere(root, segmentsOf(path)))
    .map((problem) => toFinding(root, SCHEMA_INVALID, problem));
  const fromFlows = sortedMembers(nodeAt(root, "flows")).flatMap(([name, flow]) => [
    ...checkNumbers(flow, pointer("flows", name), FLOW_NUMBERS),
    ...checkRepeatedSinks(nodeAt(flow, "sinks"), pointer("flows", name, "sinks")),
  ]);
  return [
    ...fromSchema,
    ...fromFlows,
    ...checkNumbers(nodeAt(root, "resourceLimits"), "/resourceLimits", LIMIT_NUMBERS),
  ];
}

/**
 * The value, as far as the schema looks into it. A config can be anything, so it is left out. ajv keeps every error,
 * so of an array's items that are not strings, and thus wrong, it gets no more than can be reported.
 */
function outline(node: JsonNode, depth = 0): unknown {
  if (node.kind === "object") {
    const members = [...node.members].map(([key, member]): [string, unknown] => {
      return [key, depth === 2 && key === "config" ? null : outline(member, depth + 1)];
    });
    return Object.fromEntries(members);
  }
  if (node.kind !== "array") return plainValue(node);
  let wrong = 0;
  const end = node.items.findIndex((item) => !isString(item) && ++wrong > MAX_ISSUES);
  return (end < 0 ? node.items : node.items.slice(0, end)).map((item) => outline(item, depth + 1));
}

function isString(node: JsonNode): boolean {
  return node.kind === "scalar" && typeof node.value === "string";
}

/** Whether the checks below replace ajv's verdict on a value. Its `uniqueItems` overlooks a repeated `__proto__`. */
function isJudgedHere(root: JsonNode, segments: readonly string[]): boolean {
  const node = nodeAt(root, ...segments);
  const field = segments.at(-1) ?? "";
  if (segments[0] === "resourceLimits") return node?.kind === "number" && Object.hasOwn(LIMIT_NUMBERS, field);
  if (segments[0] !== "flows" || segments.length !== 3) return false;
  if (field === "sinks") return node?.kind === "array" && node.items.length > 0;
  return node?.kind === "number" && Object.hasOwn(FLOW_NUMBERS, field);
}

function checkNumbers(parent: JsonNode | undefined, parentPath: string, rules: Record<string, NumberRule>): Finding[] {
  return Object.entries(rules).flatMap(([field, { demand, check }]) => {
    const node = nodeAt(parent, field);
    const code = node?.kind === "number" ? check(node.literal) : undefined;
    const path = parentPath + pointer(field);
    return node && code ? [{ code, path, message: `${fieldName(path)} ${demand}`, offset: node.offset }] : [];
  });
}

function checkRepeatedSinks(sinks: JsonNode | undefined, path: string): Finding[] {
  const seen = new Set<string>();
  for (const item of sinks?.kind === "array" ? sinks.items : []) {
    if (item.kind !== "scalar" || typeof item.value !== "string") continue;
    if (seen.has(item.value)) {
      const message = `${fieldName(path)} names ${quoted(item.value)} twice; remove one`;
      return [{ code: SCHEMA_INVALID, path, message, offset: item.offset }];
    }
    seen.add(item.value);
  }
  return [];
}
