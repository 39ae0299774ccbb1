import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Failure } from "./replies.js";

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

/** Decides from its head whether a request may become a record. */
export class Gate {
  readonly tooLarge: Failure;
  private readonly tokenDigest: Buffer | undefined;

  constructor(
    token: string | undefined,
    readonly maxBodyBytes: number,
  ) {
    if (token !== undefined && !/^[!-~]+$/.test(token)) {
      throw new Error("the Source's token must be printable ASCII without spaces, and not empty");
    }
    this.tokenDigest = token === undefined ? undefined : digest(token);
    const message = "the body is over the limit; send less, or raise source.maxBodyBytes and the Flow's maxRecordBytes";
    this.tooLarge = { status: 413, code: "body_too_large", message };
  }

  refusalOf({ method, headers }: IncomingMessage): Failure | undefined {
    if (this.tokenDigest) {
      const given = /^Bearer +(.*)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
      if (!timingSafeEqual(digest(given), this.tokenDigest)) {
        const message = 'the token is missing or wrong; send the header "Authorization: Bearer <token>"';
        return { status: 401, code: "unauthorized", message };
      }
    } else if (headers.origin !== undefined) {
      // Any web page that the operator opens could otherwise post to a loopback port.
      return { status: 403, code: "forbidden", message: "requests from web pages are taken only with source.token" };
    }
    if (method !== "POST" && method !== "PUT") {
      return { status: 405, code: "method_not_allowed", message: "send a POST or a PUT" };
    }
    return Number(headers["content-length"]) > this.maxBodyBytes ? this.tooLarge : undefined;
  }
}
