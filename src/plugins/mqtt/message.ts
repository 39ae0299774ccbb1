/** An MQTT message. Text stays UTF-8 bytes, which pass between packet and payload without being decoded. */
export interface Message {
  topic: Uint8Array;
  body: Uint8Array;
  qos: number;
  retain: boolean;
  expiresAtUnixMs: number | undefined;
  properties: MessageProperties | undefined;
}

export interface MessageProperties {
  payloadFormatIndicator?: number;
  contentType?: Uint8Array;
  responseTopic?: Uint8Array;
  correlationData?: Uint8Array;
  /** In order; a key can repeat. */
  userProperties: { key: Uint8Array; value: Uint8Array }[];
}

export function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}
