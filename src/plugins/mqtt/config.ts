import { hostname } from "node:os";
import { readSecret, readTlsFiles, type FailurePolicy, type PluginContext, type TlsFiles } from "../../sdk/index.js";

export type ProtocolVersion = 4 | 5;

/** config.schema.json describes each field. */
export interface MqttConfig {
  readonly endpoint: string;
  readonly clientIdPrefix: string;
  readonly clientIdHostname?: boolean;
  readonly protocolVersion?: ProtocolVersion;
  readonly auth?: { readonly username?: string; readonly password?: string; readonly passwordFile?: string };
  readonly tls?: TlsFiles;
  readonly session?: { readonly cleanStart?: boolean; readonly expiryIntervalSeconds?: number };
  readonly source?: {
    readonly subscriptions?: readonly { readonly filter: string; readonly qos?: number }[];
    readonly maxPendingMessages?: number;
    readonly onError?: FailurePolicy["onError"];
  };
  readonly sink?: {
    readonly defaultQos?: number;
    readonly defaultRetain?: boolean;
    readonly onError?: FailurePolicy["onError"];
  };
  readonly maxDeadLetterBytes?: number;
}

/** Where and as whom one interface connects. */
export interface ClientSettings {
  readonly host: string;
  readonly port: number;
  readonly tls: ReturnType<typeof readTlsFiles> | undefined;
  readonly protocolVersion: ProtocolVersion;
  readonly clientId: string;
  readonly username: string | undefined;
  readonly password: string | undefined;
}

export function clientSettings(context: PluginContext<MqttConfig>, role: "source" | "sink"): ClientSettings {
  const { config } = context;
  if (!URL.canParse(config.endpoint)) throw new Error("endpoint is not a valid address; write it as mqtt://host:1883");
  const endpoint = new URL(config.endpoint);
  const secure = endpoint.protocol === "mqtts:";
  if (config.tls && !secure) throw new Error("tls is set but endpoint is not encrypted; start it with mqtts://");
  const host = config.clientIdHostname ? `${hostname()}-` : "";
  const password = readSecret(context, config.auth?.password, config.auth?.passwordFile);
  return {
    host: endpoint.hostname.replace(/^\[|\]$/g, ""),
    port: Number(endpoint.port || (secure ? 8883 : 1883)),
    tls: secure ? readTlsFiles(context, config.tls) : undefined,
    protocolVersion: config.protocolVersion ?? 5,
    clientId: `${config.clientIdPrefix}${host}${role === "source" ? 0 : 1}`,
    username: config.auth?.username ?? (password === undefined ? undefined : ""),
    password,
  };
}
