// A payload as a Lua script meets it: the fields of a view, and the methods of a builder.
import { ScalarType, type DescField, type DescMessage } from "@bufbuild/protobuf";
import { reachableMessages } from "./payload-contract.js";

export interface PayloadMessage {
  readonly name: string;
  readonly fields: readonly PayloadField[];
}

export interface PayloadField {
  /** Its name in a view. */
  readonly name: string;
  readonly type: string;
  readonly builderMethods: readonly string[];
  /** The comment in the .proto file, if the descriptor kept it. */
  readonly description: string;
}

/** The field numbers in descriptor.proto by which a comment names its place. */
const FILE_MESSAGE = 4;
const NESTED_MESSAGE = 3;
const MESSAGE_FIELD = 2;

/** The payload's message, then each that it holds. */
export function payloadMessages(root: DescMessage): PayloadMessage[] {
  return reachableMessages(root).map((message) => ({
    name: message.name,
    fields: message.fields.map((field) => ({
      name: field.jsonName || field.localName,
      type: typeOf(field),
      builderMethods: builderMethodsOf(field),
      description: commentOf(field),
    })),
  }));
}

function typeOf(field: DescField): string {
  const symbols = field.enum?.values.map(({ name }) => `"${name}"`).join(" | ");
  const value = field.message?.name ?? symbols ?? ScalarType[field.scalar!].toLowerCase();
  if (field.fieldKind === "map") return `map<${ScalarType[field.mapKey].toLowerCase()}, ${value}>`;
  if (field.fieldKind === "list") return `repeated ${value}`;
  if (field.oneof) return `${value} (oneof ${field.oneof.name})`;
  return field.proto.proto3Optional ? `optional ${value}` : value;
}

function builderMethodsOf(field: DescField): string[] {
  const name = field.name.replace(/(?:^_*|_+)(.?)/g, (_, letter: string) => letter.toUpperCase());
  const [forValues, forMessages] =
    field.fieldKind === "map"
      ? [`put${name}(key, value)`, `put${name}(key)`]
      : field.fieldKind === "list"
        ? [`add${name}(value)`, `add${name}Builder()`]
        : [`set${name}(value)`, `get${name}Builder()`];
  return [field.message ? forMessages : forValues, `clear${name}()`];
}

function commentOf({ parent, proto }: DescField): string {
  const place = [...placeOf(parent), MESSAGE_FIELD, parent.proto.field.indexOf(proto)].join();
  const location = parent.file.proto.sourceCodeInfo?.location.find(({ path }) => path.join() === place);
  return (location?.leadingComments || location?.trailingComments || "").replace(/\s+/g, " ").trim();
}

function placeOf({ parent, file, proto }: DescMessage): number[] {
  return parent
    ? [...placeOf(parent), NESTED_MESSAGE, parent.proto.nestedType.indexOf(proto)]
    : [FILE_MESSAGE, file.proto.messageType.indexOf(proto)];
}
