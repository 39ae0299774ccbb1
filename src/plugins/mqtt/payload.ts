// The messages of payload.proto.
import { PayloadReader, PayloadWriter } from "../../sdk/index.js";
import type { Message, MessageProperties } from "./message.js";

const EMPTY = new Uint8Array(0);
const recordWriter = new PayloadWriter();
const messageWriter = new PayloadWriter();
const propertiesWriter = new PayloadWriter();
const pairWriter = new PayloadWriter();

/** A `SourceRecordPayload`, valid until the next call. */
export function encodeSourceRecord(message: Message, dup: boolean, receivedAtUnixMs: number): Uint8Array {
  messageWriter.bytes(1, message.topic).bytes(2, message.body).integer(3, message.qos).bool(4, message.retain);
  if (message.expiresAtUnixMs !== undefined) messageWriter.integer(5, message.expiresAtUnixMs);
  if (message.properties) messageWriter.bytes(6, encodeProperties(message.properties));
  recordWriter.bytes(1, messageWriter.finish());
  if (dup) recordWriter.bool(2, true);
  return recordWriter.integer(3, receivedAtUnixMs).finish();
}

function encodeProperties(properties: MessageProperties): Uint8Array {
  if (properties.payloadFormatIndicator !== undefined) propertiesWriter.integer(1, properties.payloadFormatIndicator);
  if (properties.contentType) propertiesWriter.bytes(2, properties.contentType);
  if (properties.responseTopic) propertiesWriter.bytes(3, properties.responseTopic);
  if (properties.correlationData) propertiesWriter.bytes(4, properties.correlationData);
  for (const { key, value } of properties.userProperties) {
    propertiesWriter.bytes(5, pairWriter.bytes(1, key).bytes(2, value).finish());
  }
  return propertiesWriter.finish();
}

/** The message in a `SinkRecordPayload`, as views into it. `qos` and `retain` apply where it sets none. */
export function decodeSinkRecord(record: Uint8Array, qos: number, retain: boolean): Message {
  const message: Message = {
    topic: EMPTY,
    body: EMPTY,
    qos,
    retain,
    expiresAtUnixMs: undefined,
    properties: undefined,
  };
  const reader = new PayloadReader(bytesOfField(record, 1));
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) message.topic = reader.bytes();
    else if (field === 2) message.body = reader.bytes();
    else if (field === 3) message.qos = reader.integer();
    else if (field === 4) message.retain = reader.bool();
    else if (field === 5) message.expiresAtUnixMs = reader.integer();
    else if (field === 6) message.properties = decodeProperties(reader.bytes());
  }
  return message;
}

function decodeProperties(encoded: Uint8Array): MessageProperties {
  const properties: MessageProperties = { userProperties: [] };
  const reader = new PayloadReader(encoded);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) properties.payloadFormatIndicator = reader.integer();
    else if (field === 2) properties.contentType = reader.bytes();
    else if (field === 3) properties.responseTopic = reader.bytes();
    else if (field === 4) properties.correlationData = reader.bytes();
    else if (field === 5) {
      const pair = reader.bytes();
      properties.userProperties.push({ key: bytesOfField(pair, 1), value: bytesOfField(pair, 2) });
    }
  }
  return properties;
}

function bytesOfField(encoded: Uint8Array, wanted: number): Uint8Array {
  const reader = new PayloadReader(encoded);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === wanted) return reader.bytes();
  }
  return EMPTY;
}
