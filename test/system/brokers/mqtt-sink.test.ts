import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../support/peers/free-port.js";
import { mqttInstance, startMosquitto, startMqttRelay, subscribedTo } from "../../support/peers/mosquitto.js";
import { numbered, sharedRunner } from "../../support/shared-runner.js";
import { FILE_TO_MQTT, toMqtt } from "./scripts.js";

const newPipeline = sharedRunner();

async function setUp(settings: string[] = [], pipeline = newPipeline()) {
  const broker = await startMosquitto(["allow_anonymous true", ...settings]);
  const packets = await broker.collect("out/#", { qos: 2, rap: true });
  return {
    broker,
    pipeline,
    packets,
    feed: (lines: string[]) => appendFileSync(pipeline.inputPath, `${lines.join("\n")}\n`),
    untilBodies: (count) => pipeline.until(() => packets.length >= count && packets.map(({ payload }) => `${payload}`)),
    causes: async () => (await pipeline.deadLetters()).map(({ cause }) => cause.message),
  };
}

test("one instance as Source and Sink carries every field of a message, on two connections", async () => {
  const { broker, pipeline, packets, untilBodies } = await setUp();
  const relay = await startMqttRelay(broker.port);
  const script = toMqtt(
    "json.encode({payload.message.topic, payload.message.qos, payload.message.retain, payload.receivedAtUnixMs})",
    `local from, to = payload.message.mqtt5, message:getMqtt5Builder()
    message:setExpiresAtUnixMs(payload.message.expiresAtUnixMs)
    to:setPayloadFormatIndicator(from.payloadFormatIndicator)
    to:setContentType(from.contentType)
    to:setResponseTopic(from.responseTopic)
    to:setCorrelationData(from.correlationData)
    for _, property in ipairs(from.userProperties) do
      local copy = to:addUserPropertiesBuilder()
      copy:setKey(property.key)
      copy:setValue(property.value)
    end`,
  );
  await pipeline.runner.apply({
    ...{ specVersion: "1", id: pipeline.id, pluginInstances: { broker: mqttInstance(relay, subscribedTo("in/#")) } },
    flows: { main: { source: "broker", sinks: ["broker"], process: { script } } },
  });
  const properties = {
    ...{ payloadFormatIndicator: true, contentType: "text/plain", responseTopic: "réponse" },
    ...{ correlationData: Buffer.from([0, 255]), userProperties: { a: ["1", "2"], b: "3" } },
  };
  const before = Date.now();
  await broker.publish("in/é", ["hello"], { properties: { ...properties, messageExpiryInterval: 1000 } });
  const [topic, qos, retain, receivedAt] = JSON.parse((await untilBodies(1))[0]);
  expect([topic, qos, retain]).toEqual(["in/é", 1, false]);
  expect(receivedAt).toSatisfy((time) => time >= before && time <= Date.now());
  expect(packets[0]).toMatchObject({ qos: 1, retain: false, properties });
  expect(packets[0].properties.messageExpiryInterval).toSatisfy((seconds) => seconds > 900 && seconds <= 1000);
  expect(new Set(relay.sent("connect").map(({ clientId }) => clientId))).toEqual(new Set(["tenon-0", "tenon-1"]));
  await pipeline.remove();
});

test.each([5, 4])("publishes at each QoS, by default or per message (version %i)", async (protocolVersion) => {
  const { broker, pipeline, packets, feed, untilBodies } = await setUp();
  const override = "if #payload.line == 1 then message:setQos(tonumber(payload.line)); message:setRetain(false) end";
  const output = mqttInstance(broker, { protocolVersion, sink: { defaultQos: 2, defaultRetain: true } });
  feed(["0", "1", ...numbered(200)]);
  await pipeline.apply(pipeline.fileInput, toMqtt("payload.line", override), output);
  expect(await untilBodies(202)).toEqual(["0", "1", ...numbered(200)]);
  expect(packets.slice(0, 3).map(({ qos, retain }) => `${qos} ${retain}`)).toEqual(["0 false", "1 false", "2 true"]);
  await pipeline.untilFlow((flow) => flow.ok === 202);
});

test("refuses an expired message, a forbidden topic and a packet over the broker's limit", async () => {
  const pipeline = newPipeline();
  const rules = join(pipeline.directory, "acl");
  writeFileSync(rules, "topic readwrite out/#\n");
  const { broker, feed, untilBodies, causes } = await setUp([`acl_file ${rules}`, "max_packet_size 500"], pipeline);
  const spoil = `if payload.line == "expired" then message:setExpiresAtUnixMs(currentTimeMillis() - 1) end
    if payload.line == "forbidden" then message:setTopic("elsewhere") end`;
  feed(["expired", "x".repeat(600), "forbidden", "good"]);
  await pipeline.apply(pipeline.fileInput, toMqtt("payload.line", spoil), mqttInstance(broker));
  await pipeline.untilFlow((flow) => flow.ok === 4);
  expect(await untilBodies(1)).toEqual(["good"]);
  expect(await causes()).toEqual(
    ["has expired", "accepts at most 500", "not authorized"].map((text) => expect.stringContaining(text)),
  );
});

test("finds and refuses the message that makes an MQTT 3.1.1 broker hang up", async () => {
  const { broker, pipeline, packets, feed, causes } = await setUp(["max_packet_size 500"]);
  feed([...numbered(5), "x".repeat(600), ...numbered(5, 5)]);
  await pipeline.apply(pipeline.fileInput, FILE_TO_MQTT, mqttInstance(broker, { protocolVersion: 4 }));
  await pipeline.untilFlow((flow) => flow.ok === 11);
  await expect.poll(() => new Set(packets.map(({ payload }) => `${payload}`))).toEqual(new Set(numbered(10)));
  expect(await causes()).toEqual([expect.stringContaining("hangs up whenever it gets this message")]);
  await pipeline.untilHealthy("output");
});

test("points at a closed port with records waiting; corrected, they reach the new address", async () => {
  const { broker, pipeline, feed, untilBodies } = await setUp();
  feed(numbered(10));
  await pipeline.apply(pipeline.fileInput, FILE_TO_MQTT, mqttInstance({ port: await freePort() }));
  await pipeline.untilFlow((flow) => flow.pending === 10);
  await pipeline.untilProblem("output", /refused the connection/);
  const status = await pipeline.apply(pipeline.fileInput, FILE_TO_MQTT, mqttInstance(broker));
  expect(await untilBodies(10)).toEqual(numbered(10));
  expect(status.restarts).toBe(0);
});
