import type { FailurePolicy, TlsFiles } from "../../sdk/index.js";

export const DEFAULT_TIMEOUT_MS = 30_000;

export interface ListenerConfig {
  readonly port: number;
  readonly host?: string;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly maxBodyBytes?: number;
  readonly timeoutMs?: number;
  readonly tls?: TlsFiles;
}

export interface DestinationConfig {
  readonly url?: string;
  readonly urlFile?: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly headerFiles?: Readonly<Record<string, string>>;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly timeoutMs?: number;
  readonly concurrency?: number;
  readonly tls?: TlsFiles;
  readonly onError?: FailurePolicy["onError"];
}

/** As config.schema.json describes it. */
export interface HttpConfig {
  readonly source?: ListenerConfig;
  readonly sink?: DestinationConfig;
  readonly maxDeadLetterBytes?: number;
}
