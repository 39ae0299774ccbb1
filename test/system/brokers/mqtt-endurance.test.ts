import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { startCommand } from "../../support/command.js";
import { oneFlow } from "../../support/documents.js";
import { mqttInstance, startMosquitto, subscribedTo } from "../../support/peers/mosquitto.js";
import { startRunner } from "../../support/runner.js";
import { numbered } from "../../support/shared-runner.js";
import { until } from "../../support/until.js";
import { toMqtt } from "./scripts.js";

const MESSAGES = 100_000;
const FAULTS = ["input", "output", "script", "pipeline", "runner"];
const ROUNDS = 2 * FAULTS.length;

test("mosquitto_pub to mosquitto_sub loses none of 100,000 messages while everything is killed", async () => {
  const broker = await startMosquitto(["allow_anonymous true", "log_type subscribe", "log_type information"]);
  const client = ["-h", "127.0.0.1", "-p", `${broker.port}`, "-q", "1"];
  const subscriber = startCommand("mosquitto_sub", [...client, "-t", "out"]);
  await until(() => broker.log().includes(" 1 out\n"), broker.log);
  const arrived = new Set<string>();
  const countArrived = () => {
    const lines = subscriber.output.stdout.split("\n");
    subscriber.output.stdout = lines.pop();
    for (const line of lines) arrived.add(line);
    return arrived.size;
  };
  const bridge = (version: number) => {
    const input = mqttInstance(broker, subscribedTo("in", { maxPendingMessages: 100 }));
    return oneFlow("bridge", input, toMqtt("payload.message.body", `-- version ${version}`), mqttInstance(broker));
  };
  let runner = await startRunner();
  await runner.apply(bridge(0));

  const share = MESSAGES / ROUNDS;
  for (let round = 0; round < ROUNDS; round++) {
    const status = await runner.untilRunning("bridge");
    const publisher = spawn("mosquitto_pub", [...client, "-t", "in", "-l"], { stdio: ["pipe", "ignore", "inherit"] });
    onTestFinished(() => void publisher.kill("SIGKILL"));
    publisher.stdin.end(`${numbered(share, round * share).join("\n")}\n`);
    await until(() => countArrived() > round * share);
    const fault = FAULTS[round % FAULTS.length];
    if (fault === "script") await runner.apply(bridge(round));
    else if (fault === "runner") {
      await runner.stop("SIGKILL");
      runner = await startRunner({ directory: runner.directory });
    } else process.kill((status.pluginInstances.find(({ id }) => id === fault) ?? status).pid, "SIGKILL");
    await until(
      () => countArrived() === (round + 1) * share && publisher.exitCode !== null,
      async () => `round ${round}, with ${arrived.size} arrived: ${JSON.stringify(await runner.status("bridge"))}`,
    );
  }
  expect(numbered(MESSAGES).filter((body) => !arrived.has(body))).toEqual([]);
});
