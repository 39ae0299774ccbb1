import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { errorCodeOf, replaceFile } from "../../sdk/index.js";

const FORMAT_VERSION = 1;

interface Stored {
  readonly version: number;
  /** By client id. */
  readonly filters: Record<string, readonly string[]>;
}

/**
 * The filters that the broker's session may hold. MQTT cannot list them, and one that has left the Document stays
 * subscribed until it is named in an UNSUBSCRIBE. So a filter is stored before it is subscribed, and removed after.
 */
export class SubscriptionRecord {
  private constructor(
    private readonly path: string,
    private readonly clientId: string,
    private readonly byClientId: Map<string, readonly string[]>,
  ) {}

  static async open(dataDirectory: string, clientId: string): Promise<SubscriptionRecord> {
    const path = join(dataDirectory, "subscriptions.json");
    return new SubscriptionRecord(path, clientId, new Map(Object.entries(await readFilters(path))));
  }

  get filters(): readonly string[] {
    return this.byClientId.get(this.clientId) ?? [];
  }

  async store(filters: readonly string[]): Promise<void> {
    if (JSON.stringify(filters) === JSON.stringify(this.filters)) return;
    this.byClientId.set(this.clientId, filters);
    const stored: Stored = { version: FORMAT_VERSION, filters: Object.fromEntries(this.byClientId) };
    await replaceFile(this.path, JSON.stringify(stored));
  }
}

async function readFilters(path: string): Promise<Stored["filters"]> {
  let stored: Partial<Stored> | null;
  try {
    stored = JSON.parse(await readFile(path, "utf8")) as Partial<Stored> | null;
  } catch (error) {
    // Without the record messages still flow, and a leftover subscription raises its own warning.
    if (errorCodeOf(error) === "ENOENT" || error instanceof SyntaxError) return {};
    throw error;
  }
  if ((stored?.version ?? 0) > FORMAT_VERSION) throw new Error(`${path} was written by a newer Tenon`);
  return stored?.filters ?? {};
}
