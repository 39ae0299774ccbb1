import { summaryOf } from "../../runner/observe/status.js";
import { shuttingDown } from "../../runner/refusal.js";
import { pipelineOf } from "../request-checks.js";
import { jsonReply, type Call, type Route } from "../route.js";
import { flag, health, listOf, object, pipelineStatus, pipelineSummary } from "../schemas.js";

export const pipelineRoutes: Route[] = [
  {
    method: "GET",
    url: "/health",
    access: "read",
    operationId: "getHealth",
    summary: "Tell whether anything needs attention",
    replies: { 200: jsonReply("Also when degraded.", health) },
    errors: ["runner_shutting_down"],
    handle({ runner, warnings }: Call): unknown {
      if (runner.stopping) throw shuttingDown();
      const reply = runner.health();
      return { ...reply, warnings: [...reply.warnings, ...warnings] };
    },
  },
  {
    method: "GET",
    url: "/pipelines",
    access: "read",
    operationId: "listPipelines",
    summary: "List the Pipelines",
    query: { detail: { ...flag, description: "Give each one's full status." } },
    replies: {
      200: jsonReply("Sorted by id.", object({ pipelines: listOf({ anyOf: [pipelineStatus, pipelineSummary] }) })),
    },
    handle: async ({ runner, query }) => ({
      pipelines:
        query.detail === "true"
          ? await Promise.all(runner.pipelines().map((pipeline) => pipeline.status()))
          : runner.pipelines().map(({ supervisor }) => summaryOf(supervisor)),
    }),
  },
  {
    method: "GET",
    url: "/pipelines/:id",
    access: "read",
    operationId: "getPipeline",
    summary: "Read a Pipeline's status",
    replies: { 200: jsonReply("The status.", pipelineStatus) },
    errors: ["pipeline_not_found"],
    handle: (call) => pipelineOf(call).status(),
  },
];
