// A broker answers most of these faults by hanging up, which would hold up every message behind the bad one.
import { isUtf8 } from "node:buffer";
import type { IConnackPacket } from "mqtt-packet";
import type { ProtocolVersion } from "./config.js";
import { textOf, type Message, type MessageProperties } from "./message.js";
import { publishSize } from "./wire/publish-packets.js";

const MAX_FIELD_BYTES = 65_535;
const MAX_PACKET_BYTES = 268_435_455;
const FORBIDDEN_CHARACTERS = /[\p{Cc}\p{Noncharacter_Code_Point}]/u;
const PLUS = 0x2b;
const HASH = 0x23;

export type BrokerLimits = NonNullable<IConnackPacket["properties"]>;

/** Why the message can never be published to this broker, if so. */
export function faultOf(message: Message, version: ProtocolVersion, limits: BrokerLimits): string | undefined {
  const { qos, expiresAtUnixMs, properties } = message;
  const topicFault = faultOfTopic(message.topic);
  if (topicFault) return `the topic ${topicFault}`;
  if (qos > 2) return `qos is ${qos}, and must be 0, 1 or 2`;
  if (qos > (limits.maximumQoS ?? 2)) return `the broker does not support QoS ${qos}`;
  if (message.retain && limits.retainAvailable === false) return "the broker does not support retained messages";
  if (expiresAtUnixMs !== undefined && expiresAtUnixMs <= Date.now()) return "the message has expired";
  const size = publishSize(message, version);
  const limit = limits.maximumPacketSize ?? MAX_PACKET_BYTES;
  if (size > limit) return `the packet has ${size} bytes, and the broker accepts at most ${limit}`;
  return properties && version === 5 ? faultOfProperties(properties, message.body) : undefined;
}

function faultOfProperties(properties: MessageProperties, body: Uint8Array): string | undefined {
  const { payloadFormatIndicator = 0, contentType, responseTopic, correlationData, userProperties } = properties;
  if (payloadFormatIndicator > 1) return "payloadFormatIndicator must be 0 or 1";
  if (payloadFormatIndicator === 1 && !isUtf8(body)) return "payloadFormatIndicator is 1, but the body is not UTF-8";
  if (correlationData && correlationData.length > MAX_FIELD_BYTES) return "correlationData is over 65,535 bytes";
  let fault: string | undefined;
  if (contentType && (fault = faultOfText(contentType))) return `contentType ${fault}`;
  if (responseTopic && (fault = faultOfTopic(responseTopic))) return `responseTopic ${fault}`;
  for (const { key, value } of userProperties) {
    if ((fault = faultOfText(key) ?? faultOfText(value))) return `a user property ${fault}`;
  }
  return undefined;
}

function faultOfTopic(topic: Uint8Array): string | undefined {
  if (topic.length === 0) return "is empty";
  for (const byte of topic) if (byte === PLUS || byte === HASH) return "holds a wildcard, + or #";
  return faultOfText(topic);
}

function faultOfText(text: Uint8Array): string | undefined {
  if (text.length > MAX_FIELD_BYTES) return "is over 65,535 bytes";
  if (isPrintableAscii(text) || !FORBIDDEN_CHARACTERS.test(textOf(text))) return undefined;
  return "holds a control character or a noncharacter";
}

function isPrintableAscii(text: Uint8Array): boolean {
  for (const byte of text) if (byte < 0x20 || byte > 0x7e) return false;
  return true;
}
