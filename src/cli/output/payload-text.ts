import { colours } from "./colours.js";
import { safe } from "./text.js";

/** A payload on one line, `message.topic=a/b message.body={"on":true}`, so that JSON inside it is not escaped twice. */
export function payloadText(payload: unknown): string {
  const fields = flatten(payload, []).map(([path, value]) => colours.dim(`${safe(path)}=`) + safe(valueText(value)));
  return fields.join(" ") || colours.dim("(empty)");
}

function flatten(value: unknown, path: string[]): [path: string, value: unknown][] {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [[path.join("."), value]];
  return Object.entries(value).flatMap(([name, member]) => flatten(member, [...path, name]));
}

function valueText(value: unknown): string {
  const standsAlone = typeof value === "string" && /^(\{.*\}|\[.*\]|[^\s"]+)$/s.test(value);
  return standsAlone ? value : JSON.stringify(value);
}
