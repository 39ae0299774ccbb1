import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import { installedPath } from "../../platform/installation.js";
import { Refusal } from "../../runner/refusal.js";
import type { Call, Route } from "../route.js";
import { text } from "../schemas.js";

const MEDIA_TYPES = new Map([
  [".html", "text/html"],
  [".js", "text/javascript"],
  [".css", "text/css"],
  [".svg", "image/svg+xml"],
]);

const PAGE_HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "font-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "referrer-policy": "no-referrer",
};

const content = Object.fromEntries([...MEDIA_TYPES.values()].map((mediaType) => [mediaType, text]));

export const dashboardRoutes: Route[] = [
  redirect("/", "redirectRoot"),
  redirect("/ui", "redirectUi"),
  {
    method: "GET",
    url: "/ui/",
    access: "public",
    operationId: "getDashboard",
    summary: "Open the dashboard",
    replies: { 200: { description: "The page.", content: { "text/html": text } } },
    handle: (call) => sendFile(call, "index.html"),
  },
  {
    method: "GET",
    url: "/ui/:file",
    access: "public",
    operationId: "getDashboardFile",
    summary: "Read one of the dashboard's files",
    replies: { 200: { description: "The file.", content } },
    errors: ["route_not_found"],
    handle: (call) => sendFile(call, call.params.file ?? ""),
  },
];

function redirect(url: string, operationId: string): Route {
  return {
    method: "GET",
    url,
    access: "public",
    operationId,
    summary: "Go to the dashboard",
    replies: { 302: { description: "To /ui/." } },
    // Relative, so that it holds behind a proxy that adds a prefix.
    handle: ({ reply }) => reply.redirect("ui/"),
  };
}

async function sendFile({ reply }: Call, name: string): Promise<unknown> {
  const mediaType = /^[\w-][\w.-]*$/.test(name) && MEDIA_TYPES.get(extname(name));
  const file = mediaType && (await readFile(installedPath("dist", "dashboard", name)).catch(() => undefined));
  if (!file) throw new Refusal("route_not_found", "The dashboard has no such file. Open /ui/.");
  return reply.headers(PAGE_HEADERS).type(`${mediaType}; charset=utf-8`).send(file);
}
