/** A JSON value with its place in the text. Objects are Maps, since a key can be any text, `__proto__` too. */
export type JsonNode = Place &
  (
    | { readonly kind: "object"; members: Map<string, JsonNode> }
    | { readonly kind: "array"; items: JsonNode[] }
    | { readonly kind: "number"; readonly literal: string }
    | { readonly kind: "scalar"; readonly value: string | boolean | null; readonly length: number }
  );

interface Place {
  readonly offset: number;
  /** Where the value's key starts, if it is an object's member. */
  readonly keyOffset: number | undefined;
}

export function pointer(...segments: readonly (string | number)[]): string {
  return segments.map((segment) => `/${String(segment).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function segmentsOf(path: string): string[] {
  const segments = path.split("/").slice(1);
  return segments.map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function nodeAt(root: JsonNode | undefined, ...segments: readonly string[]): JsonNode | undefined {
  return segments.reduce<JsonNode | undefined>((node, segment) => {
    if (node?.kind === "array") return node.items[Number(segment)];
    return node?.kind === "object" ? node.members.get(segment) : undefined;
  }, root);
}

/** An object's members in the order of their names; none for any other value. */
export function sortedMembers(node: JsonNode | undefined): [string, JsonNode][] {
  return node?.kind === "object" ? [...node.members].sort(([a], [b]) => compareText(a, b)) : [];
}

/** What `JSON.parse` would give. */
export function plainValue(node: JsonNode): unknown {
  switch (node.kind) {
    case "object":
      return Object.fromEntries([...node.members].map(([key, member]) => [key, plainValue(member)]));
    case "array":
      return node.items.map(plainValue);
    case "number":
      return Number(node.literal);
    case "scalar":
      return node.value;
  }
}

/** One line of JSON with sorted keys and every number as written. */
export function canonicalJson(node: JsonNode): string {
  switch (node.kind) {
    case "object": {
      const members = sortedMembers(node).map(([key, member]) => `${JSON.stringify(key)}:${canonicalJson(member)}`);
      return `{${members.join(",")}}`;
    }
    case "array":
      return `[${node.items.map(canonicalJson).join(",")}]`;
    case "number":
      return node.literal;
    case "scalar":
      return JSON.stringify(node.value);
  }
}

/** Orders by code point, which is the order of the UTF-8 bytes. */
export function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
