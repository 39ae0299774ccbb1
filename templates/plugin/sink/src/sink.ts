import { fromBinary } from "@bufbuild/protobuf";
import type { PluginContext, Sink } from "tenon/sdk";
import type { Config } from "./config.js";
import { SinkRecordPayloadSchema } from "./generated/sink_pb.js";

/** Prints each message. */
export function createSink({ config }: PluginContext<Config>): Sink {
  return {
    // A record that is refused is kept as a dead letter.
    failurePolicy: { onError: "dead-letter" },

    // Return once the destination has the records. Throw if it cannot take them now, and the SDK tries again.
    write(batch) {
      for (const [index, record] of batch.records.entries()) {
        const { message } = fromBinary(SinkRecordPayloadSchema, record);
        if (message === "") batch.refuse(index, "the message is empty");
        else console.log(`${config.label}: ${message}`);
      }
    },
  };
}
