// W2 in one Node process on MQTT.js, which acknowledges each message as it arrives. Argument: the broker's address.
import { connect } from "mqtt";
import type { Reading } from "../support/w1.js";

const client = connect(process.argv[2]!, { protocolVersion: 5 });
client.subscribe("in", { qos: 1 });
client.on("message", (_topic, body) => {
  const { deviceId, ts, seq, temperature, status } = JSON.parse(body.toString()) as Reading;
  if (status === "test") return;
  const output = JSON.stringify({ device: deviceId, ts, seq, tempF: temperature * 1.8 + 32, alert: temperature > 30 });
  client.publish("out", output, { qos: 1 });
});
