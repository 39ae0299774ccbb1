import { create, toBinary } from "@bufbuild/protobuf";
import { pause, type Source, type SourceContext } from "tenon/sdk";
import type { Config } from "./config.js";
import { SourceRecordPayloadSchema } from "./generated/source_pb.js";

/** Whatever identifies a record upstream. It comes back with the record's result. */
export type Ticket = number;

/** Submits a numbered record each second. */
export function createSource(context: SourceContext<Config, Ticket>): Source<Ticket> {
  return {
    // The SDK then resends after a RETRY, and keeps a record that fails as a dead letter.
    failurePolicy: { onError: "dead-letter" },

    async read(stopping) {
      for (let sequence = 1; ; sequence++) {
        const channel = sequence % context.channelCount;
        await context.waitForRoom(channel);
        if (stopping.aborted) return;
        const payload = create(SourceRecordPayloadSchema, { label: context.config.label, sequence });
        context.submit(channel, toBinary(SourceRecordPayloadSchema, payload), sequence);
        await pause(1000, stopping);
      }
    },

    settle(sequence, result) {
      // On OK, acknowledge the record upstream. Otherwise leave it there, to be read again.
      if (result.status !== "OK") console.error(`record ${sequence} was not delivered: ${result.cause.message}`);
    },
  };
}
