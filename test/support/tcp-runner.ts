import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startRunner } from "./runner.js";
import { scratchDirectory } from "./scratch.js";
import { until } from "./until.js";

export const TOKENS = { admin: "administrator-token-of-the-tests", read: "read-only-token-of-the-tests" };

/** A Runner that also listens on a loopback port. With `tokens`, they are in `admin.token` and `read.token`. */
export async function startRunnerOnTcp({ tokens = false, port = 0, directory = scratchDirectory(), config = {} } = {}) {
  for (const [name, token] of Object.entries(TOKENS)) {
    writeFileSync(join(directory, `${name}.token`), `${token}\n`, { mode: 0o600 });
  }
  const auth = tokens ? { tokenFile: "admin.token", readTokenFile: "read.token" } : undefined;
  const runner = await startRunner({
    directory,
    config: { http: { listenAddress: `127.0.0.1:${port}`, auth }, ...config },
  });
  const [, url] = await until(() => /"url":"(http:[^"]*?)\/?"/.exec(runner.output.stderr));
  return { ...runner, url };
}
