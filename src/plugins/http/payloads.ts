import type { IncomingMessage } from "node:http";
import { PayloadReader, PayloadWriter } from "../../sdk/index.js";

type Entry = [name: string, value: string];

/** A `SinkRecordPayload`. */
export interface Output {
  body: Uint8Array;
  path: string;
  readonly headers: Entry[];
  readonly query: Entry[];
}

const payload = new PayloadWriter();
const entry = new PayloadWriter();

/** A `SourceRecordPayload`, valid until the next call. */
export function encodeRequest(request: IncomingMessage, body: Uint8Array): Uint8Array {
  const [, path = "", query] = /^([^?]*)\??(.*)$/s.exec(request.url!)!;
  payload.bytes(1, body);
  for (const [name, value = ""] of Object.entries(request.headers)) {
    if (name !== "authorization") payload.bytes(2, entry.string(1, name).string(2, String(value)).finish());
  }
  payload.string(3, path);
  for (const [name, value] of new URLSearchParams(query)) {
    payload.bytes(4, entry.string(1, name).string(2, value).finish());
  }
  return payload
    .string(5, request.method!)
    .string(6, request.socket.remoteAddress ?? "")
    .integer(7, Date.now())
    .finish();
}

export function decodeOutput(record: Uint8Array): Output {
  const output: Output = { body: new Uint8Array(), path: "", headers: [], query: [] };
  const reader = new PayloadReader(record);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    // Copied, because a server may answer while the body is still being sent.
    if (field === 1) output.body = Buffer.from(reader.bytes());
    else if (field === 2) output.headers.push(decodeEntry(reader.bytes()));
    else if (field === 3) output.path = reader.string();
    else if (field === 4) output.query.push(decodeEntry(reader.bytes()));
  }
  return output;
}

function decodeEntry(bytes: Uint8Array): Entry {
  const decoded: Entry = ["", ""];
  const reader = new PayloadReader(bytes);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field <= 2) decoded[field - 1] = reader.string();
  }
  return decoded;
}
