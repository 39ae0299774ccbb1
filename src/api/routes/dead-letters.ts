import { Readable } from "node:stream";
import { DeadLetters } from "../../runner/dead-letters.js";
import { pipelineOf } from "../request-checks.js";
import { jsonReply, type Call, type Route } from "../route.js";
import { count, deadLetter, object, replay, text } from "../schemas.js";

const query = { instance: { ...text, description: "By default, every instance." } };
const NOT_FOUND = ["pipeline_not_found", "plugin_instance_not_found"] as const;

export const deadLetterRoutes: Route[] = [
  {
    method: "GET",
    url: "/pipelines/:id/dead-letters",
    access: "admin",
    operationId: "listDeadLetters",
    summary: "Read the dead letters",
    query,
    replies: { 200: { description: "One a line, oldest first.", content: { "application/x-ndjson": deadLetter } } },
    errors: NOT_FOUND,
    handle(call: Call): unknown {
      const lines = Readable.from(deadLettersOf(call).read(), { objectMode: false });
      return call.reply.type("application/x-ndjson").send(lines);
    },
  },
  {
    method: "DELETE",
    url: "/pipelines/:id/dead-letters",
    access: "admin",
    operationId: "clearDeadLetters",
    summary: "Remove the dead letters",
    query,
    replies: { 200: jsonReply("How many were removed.", object({ cleared: count })) },
    errors: [...NOT_FOUND, "dead_letters_busy"],
    handle: async (call) => ({ cleared: await deadLettersOf(call).clear() }),
  },
  {
    method: "POST",
    url: "/pipelines/:id/dead-letters/replay",
    access: "admin",
    operationId: "replayDeadLetters",
    summary: "Send the dead letters through again; each is removed once it succeeds",
    query,
    replies: { 200: jsonReply("Once each has had its result.", replay) },
    errors: [...NOT_FOUND, "plugin_instance_not_running", "dead_letters_busy"],
    handle: (call) => deadLettersOf(call).replay(),
  },
];

function deadLettersOf(call: Call): DeadLetters {
  return new DeadLetters(call.runner.services.state, pipelineOf(call), call.query.instance);
}
