import { createReadStream } from "node:fs";
import { access, constants, mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { RunnerClient } from "../../client/runner-client.js";
import { fileErrorCause } from "../../document/read-user-file.js";
import { UserError } from "../../platform/errors.js";
import { connect, type ConnectionOptions } from "../connection.js";
import { safe } from "../output/text.js";

/** Unpacking gigabytes onto a memory card takes minutes. */
const SILENCE_LIMIT_MS = 30 * 60_000;

export async function installPackage(path: string, options: ConnectionOptions): Promise<void> {
  await access(path, constants.R_OK).catch((error: unknown) => {
    throw new UserError(`cannot read the package ${safe(path)}: ${fileErrorCause(error)}`);
  });
  const client = await connect(options);
  if (!(await stat(path)).isDirectory()) return upload(client, path);
  const scratch = await mkdtemp(join(tmpdir(), "tenon-plugin-"));
  try {
    const { packFolder } = await import("./pack.js");
    await upload(client, (await packFolder(path, join(scratch, "package.tar.gz"))).archive);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function upload(client: RunnerClient, archive: string): Promise<void> {
  const body = createReadStream(archive);
  const request = { headers: { "content-type": "application/octet-stream" }, body, silenceLimitMs: SILENCE_LIMIT_MS };
  const { status, headers } = await client.send("POST", "/plugins", request).finally(() => body.destroy());
  const id = safe(headers.location!.split("/").slice(-2).join("@"));
  console.log(status === 201 ? `Installed ${id}.` : `${id} was installed already, with the same files.`);
  console.error(`See its config and payloads with: tenon plugin show ${id}`);
}
