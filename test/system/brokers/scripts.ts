import { FILE } from "../../support/documents.js";
import { MQTT } from "../../support/peers/mosquitto.js";
import { NATS } from "../../support/peers/nats-server.js";

/** Writes a Lua expression of the input `payload` to a file Sink. */
export function toFile(expression: string) {
  return `local out = registry:getBuilder("${FILE}")
    function main(event)
      local payload = event.payload
      out:setLine(${expression})
      emit(out:build())
    end`;
}

/** Publishes `body`, a Lua expression of the input `payload`, to the topic `out`. `more` can change `message`. */
export function toMqtt(body: string, more = "") {
  return `local out = registry:getBuilder("${MQTT}")
    function main(event)
      local payload = event.payload
      out:clear()
      local message = out:getMessageBuilder()
      message:setTopic("out")
      message:setBody(${body})
      ${more}
      emit(out:build())
    end`;
}

/** The same for the subject `out.a`. `more` can change `out`. */
export function toNats(body: string, more = "") {
  return `local out = registry:getBuilder("${NATS}")
    function main(event)
      local payload = event.payload
      out:clear()
      out:setSubject("out.a")
      out:setBody(${body})
      ${more}
      emit(out:build())
    end`;
}

export const MQTT_TO_FILE = toFile("payload.message.body");
export const NATS_TO_FILE = toFile("payload.body");
export const FILE_TO_MQTT = toMqtt("payload.line");
export const FILE_TO_NATS = toNats("payload.line");
