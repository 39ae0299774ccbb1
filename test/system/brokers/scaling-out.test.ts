// The set-ups of docs/scaling-out.md, and with them the MQTT and NATS examples.
import { expect, test } from "vitest";
import { startMosquitto } from "../../support/peers/mosquitto.js";
import { startNatsServer } from "../../support/peers/nats-server.js";
import { startRunner, type TestRunner } from "../../support/runner.js";
import { until } from "../../support/until.js";
import { example } from "./examples.js";

const RECORDS = 2000;
const numbers = (first: number, end: number) => Array.from({ length: end - first }, (_, index) => first + index);

/** Kills a Runner whose Source has been handed records that it has not acknowledged. */
async function killWithRecordsOpen(runner: TestRunner, id: string, publish: () => Promise<unknown>) {
  const { pid } = await runner.status(id);
  process.kill(pid, "SIGSTOP");
  await publish().finally(() => {
    runner.child.kill("SIGKILL");
    process.kill(pid, "SIGKILL");
  });
  await runner.exited;
}

test("the MQTT example alerts on the hot reading alone", async () => {
  const [broker, runner] = await Promise.all([startMosquitto(), startRunner()]);
  const packets = await broker.collect("alerts/#");
  await runner.apply(example("mqtt/alerts.jsonc", "mqtt/alerts.lua", { endpoint: `mqtt://127.0.0.1:${broker.port}` }));
  await broker.publish("sensors/boiler/reading", ['{"temperature": 20}', '{"temperature": 31.5}']);
  await expect
    .poll(() => packets.map(({ topic, payload }) => `${topic} ${payload}`))
    .toEqual(['alerts/boiler {"device":"boiler","temperature":31.5}']);
});

test("two Runners share an MQTT subscription; one is killed, and nothing is lost once it is back", async () => {
  const [broker, ...runners] = await Promise.all([startMosquitto(), startRunner(), startRunner()]);
  const packets = await broker.collect("alerts/#");
  const arrived = () => new Set(packets.map(({ payload }) => JSON.parse(payload).temperature));
  const publish = (first: number, end: number) => {
    const readings = numbers(first, end).map((number) => JSON.stringify({ temperature: 100 + number }));
    return broker.publish("sensors/boiler/reading", readings);
  };
  for (const [index, runner] of runners.entries()) {
    // Both have one host name here.
    const config = { endpoint: `mqtt://127.0.0.1:${broker.port}`, clientIdPrefix: `machine-${index}-` };
    await runner.apply(example("scaling-out/shared-alerts.jsonc", "mqtt/alerts.lua", config));
  }
  await publish(0, RECORDS / 2);
  for (const runner of runners) await runner.untilStatus("shared-alerts", ({ flows }) => flows[0].ok > 0);
  await killWithRecordsOpen(runners[0], "shared-alerts", () => publish(RECORDS / 2, RECORDS));
  await runners[1].untilStatus("shared-alerts", ({ flows }) => flows[0].ok >= RECORDS / 2);
  expect(arrived().size).toBeLessThan(RECORDS);
  await startRunner({ directory: runners[0].directory });
  await expect.poll(arrived).toEqual(new Set(numbers(100, 100 + RECORDS)));
});

test("two Runners share a JetStream consumer; one is killed, and the other finishes with nothing lost", async () => {
  const [server, ...runners] = await Promise.all([startNatsServer(), startRunner(), startRunner()]);
  await server.manager.streams.add({ name: "ORDERS", subjects: ["orders.>"] });
  await server.manager.streams.add({ name: "TOTALS", subjects: ["totals.>"] });
  const messages = await server.collect("TOTALS");
  const publish = (first: number, end: number) => {
    const orders = numbers(first, end).map((count) => JSON.stringify({ items: [{ cents: 250, count }] }));
    return server.publish("orders.acme", orders);
  };
  const source = { stream: "ORDERS", consumer: "totals", ackWaitSeconds: 2 };
  const document = example("nats/totals.jsonc", "nats/totals.lua", {
    servers: [`nats://127.0.0.1:${server.port}`],
    source,
  });
  for (const runner of runners) await runner.apply(document);
  await publish(0, RECORDS / 2);
  for (const runner of runners) await runner.untilStatus("nats-totals", ({ flows }) => flows[0].ok > 0);
  await killWithRecordsOpen(runners[0], "nats-totals", () => publish(RECORDS / 2, RECORDS));
  await until(async () => {
    const { num_pending: unread, num_ack_pending: open } = await server.manager.consumers.info("ORDERS", "totals");
    return unread + open === 0 && messages.length >= RECORDS;
  });
  expect(messages.map((message) => message.json()).sort((one, other) => one.order - other.order)).toEqual(
    numbers(0, RECORDS).map((count) => ({ order: count + 1, cents: 250 * count })),
  );
  expect(messages[0].subject).toBe("totals.acme");
});
