import type { OutgoingHttpHeaders, ServerResponse } from "node:http";

/** A request that was not taken, or whose record did not succeed. */
export interface Failure {
  readonly status: number;
  readonly code: string;
  readonly message: string;
}

const HEADERS_BY_STATUS: Record<number, OutgoingHttpHeaders> = {
  401: { "www-authenticate": "Bearer" },
  405: { allow: "POST, PUT" },
  503: { "retry-after": "1" },
};

export function unavailable(code: string, cause: string): Failure {
  return { status: 503, code, message: `${cause}; send it again` };
}

/** Answers with 204 or with the failure, unless the request has had its answer. */
export function reply(response: ServerResponse, failure?: Failure): void {
  if (response.headersSent) return;
  if (!failure) return void response.writeHead(204).end();
  const { status, code, message } = failure;
  response.writeHead(status, { "content-type": "application/json", ...HEADERS_BY_STATUS[status] });
  response.end(`${JSON.stringify({ error: { code, message } })}\n`);
}
