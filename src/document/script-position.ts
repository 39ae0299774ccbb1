import type { JsonNode } from "./json-node.js";

/** Lua counts each of these as one line break. */
export const LUA_LINE_BREAK = /\r\n|\n\r|\r|\n/g;

/** The offset in a Document's text at which a line of the script in the string `node` starts. */
export function scriptLineOffset(text: string, node: JsonNode, line: number): number {
  if (node.kind !== "scalar" || typeof node.value !== "string") return node.offset;
  let start = 0;
  let linesLeft = line - 1;
  for (const lineBreak of node.value.matchAll(LUA_LINE_BREAK)) {
    if (linesLeft-- <= 0) break;
    start = lineBreak.index + lineBreak[0].length;
  }
  let offset = node.offset + 1;
  for (let unit = 0; unit < start; unit++) offset += text[offset] !== "\\" ? 1 : text[offset + 1] === "u" ? 6 : 2;
  return offset;
}
