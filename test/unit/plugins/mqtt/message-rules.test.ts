import { expect, test } from "vitest";
import { faultOf } from "../../../../src/plugins/mqtt/message-rules.js";

const good = { topic: Buffer.from("a/é b"), body: Buffer.from([0xff]), qos: 1, retain: true };
const topic = (text: string) => ({ topic: Buffer.from(text) });
const properties = (fields) => ({ properties: { userProperties: [], ...fields } });

test("a message that breaks no rule has no fault", () => {
  expect(faultOf({ ...good, expiresAtUnixMs: Date.now() + 60_000 }, 5, {})).toBeUndefined();
});

test.each([
  ["topic is empty", topic(""), {}],
  ["topic holds a wildcard", topic("a/+"), {}],
  ["topic holds a control character", topic("a\0"), {}],
  ["topic holds a control character", topic("a\u0085"), {}],
  ["noncharacter", topic("a\uffff"), {}],
  ["topic is over 65,535 bytes", topic("é".repeat(32_768)), {}],
  ["qos is 3", { qos: 3 }, {}],
  ["has expired", { expiresAtUnixMs: 0 }, {}],
  ["does not support QoS 1", {}, { maximumQoS: 0 }],
  ["does not support retained", {}, { retainAvailable: false }],
  ["accepts at most 10", {}, { maximumPacketSize: 10 }],
  ["must be 0 or 1", properties({ payloadFormatIndicator: 2 }), {}],
  ["body is not UTF-8", properties({ payloadFormatIndicator: 1 }), {}],
  ["responseTopic holds a wildcard", properties({ responseTopic: Buffer.from("#") }), {}],
  ["correlationData is over", properties({ correlationData: Buffer.alloc(65_536) }), {}],
  ["user property holds", properties({ userProperties: [{ key: Buffer.from("a"), value: Buffer.from("\n") }] }), {}],
])("names the fault: %s", (fault, change, limits) => {
  expect(faultOf({ ...good, ...change }, 5, limits)).toContain(fault);
});
