import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { errorCodeOf, messageOf } from "../platform/errors.js";
import { Refusal } from "../runner/refusal.js";
import type { TcpPolicy } from "./access.js";
import type { RequestHandler } from "./app.js";
import { refuseConnection } from "./error-replies.js";

const STALL_MS = 30_000;

/** Gives a server's requests to `handle`, and cuts off clients that stall or speak no HTTP. */
export function wire(server: Server, handle: RequestHandler, policy: TcpPolicy | undefined, version: string): Server {
  const responses = new WeakMap<Duplex, ServerResponse>();
  const refuse = (socket: Duplex, refusal: Refusal): void => {
    const response = responses.get(socket);
    if (response?.headersSent && !response.writableFinished) socket.destroy();
    else refuseConnection(socket, refusal, version);
  };
  const tooSlow = (): Refusal => new Refusal("request_timeout", "The request took too long to arrive. Send it again.");

  const onRequest = (request: IncomingMessage, response: ServerResponse): void => {
    if (request.httpVersion === "1.1" && request.headers.host === undefined) {
      return refuse(request.socket, new Refusal("invalid_request", "HTTP/1.1 needs a Host header."));
    }
    responses.set(request.socket, response);
    // Silence is the client's fault only if it owes a body, or has stopped reading over TCP.
    response.on("timeout", () => {
      if (!request.complete) refuse(request.socket, tooSlow());
      else if (policy && response.writableLength > 0) request.socket.destroy();
    });
    handle(request, response, policy);
  };
  server.timeout = STALL_MS;
  server.on("request", onRequest).on("checkExpectation", onRequest);
  return server.on("clientError", (error, socket) => {
    if (errorCodeOf(error) === "ERR_HTTP_REQUEST_TIMEOUT") refuse(socket, tooSlow());
    else refuse(socket, new Refusal("invalid_request", `Send valid HTTP/1.1: ${messageOf(error)}.`));
  });
}
