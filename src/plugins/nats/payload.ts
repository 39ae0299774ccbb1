// The messages of payload.proto.
import type { Msg, MsgHdrs } from "@nats-io/transport-node";
import { PayloadReader, PayloadWriter } from "../../sdk/index.js";

const recordWriter = new PayloadWriter();
const headerWriter = new PayloadWriter();

/** What JetStream says of a message in the subject that acknowledges it. */
export interface Delivery {
  readonly stream: string;
  readonly deliveryCount: number;
  readonly streamSequence: number;
  readonly storedAtUnixMs: number;
}

export interface OutgoingMessage {
  subject: string;
  body: Uint8Array;
  readonly headers: { name: string; value: string }[];
  messageId: string;
}

/** The form is `$JS.ACK.[domain.account.]stream.consumer.count.streamSequence.consumerSequence.nanoseconds...`. */
export function deliveryOf(ackSubject: string): Delivery {
  const tokens = ackSubject.split(".");
  const [stream = "", , count, sequence, , nanoseconds = ""] = tokens.slice(tokens.length === 9 ? 2 : 4);
  const storedAtUnixMs = Number(nanoseconds.slice(0, -6));
  return { stream, deliveryCount: Number(count), streamSequence: Number(sequence), storedAtUnixMs };
}

/** A `SourceRecordPayload`, valid until the next call. */
export function encodeSourceRecord(message: Msg, headers: MsgHdrs | undefined, delivery: Delivery): Uint8Array {
  recordWriter.string(1, message.subject).bytes(2, message.data);
  for (const [name, values] of headers ?? []) {
    for (const value of values) recordWriter.bytes(3, headerWriter.string(1, name).string(2, value).finish());
  }
  recordWriter.string(4, delivery.stream).integer(5, delivery.streamSequence);
  return recordWriter.integer(6, delivery.storedAtUnixMs).integer(7, delivery.deliveryCount).finish();
}

export function decodeSinkRecord(record: Uint8Array): OutgoingMessage {
  const message: OutgoingMessage = { subject: "", body: new Uint8Array(0), headers: [], messageId: "" };
  const reader = new PayloadReader(record);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) message.subject = reader.string();
    else if (field === 2) message.body = reader.bytes();
    else if (field === 3) message.headers.push(decodeHeader(reader.bytes()));
    else if (field === 4) message.messageId = reader.string();
  }
  return message;
}

function decodeHeader(encoded: Uint8Array): { name: string; value: string } {
  const header = { name: "", value: "" };
  const reader = new PayloadReader(encoded);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) header.name = reader.string();
    else if (field === 2) header.value = reader.string();
  }
  return header;
}
