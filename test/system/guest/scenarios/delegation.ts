import { expect, test } from "vitest";
import { quote } from "../machine.js";
import type { Service } from "../service.js";

export function delegation({ sh, attempt, write, until }: Service) {
  /** Starts a Runner as root in a unit of its own, after `prelude`, and gives its health. */
  async function serveAsRoot(unit: string, properties: string, prelude = "true") {
    await write(`/job/${unit}.jsonc`, JSON.stringify({ stateDirectory: `/job/${unit}` }));
    const script = quote(`${prelude}; exec tenon serve --config /job/${unit}.jsonc`);
    await sh(`systemd-run --unit ${unit} ${properties} sh -c ${script}`);
    return JSON.parse(await until(`curl -sS --unix-socket /job/${unit}/tenon.sock http://tenon/health`));
  }
  const groupsOf = (unit: string) => sh(`find /sys/fs/cgroup/system.slice/${unit}.service/* -type d -printf '%f\\n'`);

  test("as root, the Runner leaves a cgroup alone that was not delegated to it", async () => {
    const { resourceLimitsObstacle } = await serveAsRoot("plain", "");
    expect(resourceLimitsObstacle).toMatch(/plain.service was not delegated.*Delegate=yes.*"monitor"/);
    expect(await groupsOf("plain")).toBe("");
    await sh("systemctl stop plain");
  });

  test("as root, the Runner takes a delegated cgroup, and clears an earlier run's groups", async () => {
    const leftover = "/sys/fs/cgroup/system.slice/given.service/pipeline-old-1/nested";
    const prelude = `mkdir -p ${leftover}; (sh -c 'echo 0 >${leftover}/cgroup.procs; exec sleep 9999 &' )`;
    const health = await serveAsRoot("given", "-p Delegate=yes", prelude);
    expect(health.resourceLimitsObstacle).toBeUndefined();
    expect(await groupsOf("given")).toBe("runner");
    expect((await attempt("pgrep -fx 'sleep 9999'")).status).toBe(1);
    expect(await sh("journalctl --sync; journalctl -u given -o cat")).toContain("pipeline-old-1");
    await sh("systemctl stop given");
  });
}
