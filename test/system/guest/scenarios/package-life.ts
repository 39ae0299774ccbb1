import { expect, test } from "vitest";
import { instanceOf, oneFlow, STDOUT } from "../../../support/documents.js";
import { CGROUP, CURL, SPOOL, type Service } from "../service.js";

const CONFIG = "/etc/tenon/runner.jsonc";

const existing = (...paths: string[]) => `for path in ${paths.join(" ")}; do [ ! -e $path ] || echo $path; done`;
const PROGRAM_FILES = ["/usr/bin/tenon", "/usr/lib/tenon", "/usr/lib/systemd/system/tenon.service", CGROUP];
const BOOT_LINKS = "find /etc/systemd/system -name tenon.service";

/** Needs the Pipeline `kept`, and the edited configuration. */
export function debLife({ sh, attempt, property, untilRunning, deliver }: Service) {
  test("an upgrade restarts the service, and keeps state and an edited configuration", async () => {
    const [runner, config] = [await property("MainPID"), await sh(`cat ${CONFIG}`)];
    await sh(`cp ${SPOOL}/kept.out /job/kept.before && apt install --yes ./tenon_*-2_amd64.deb`);
    expect(await property("ActiveState")).toBe("active");
    expect(await property("MainPID")).not.toBe(runner);
    expect(await sh(`cat ${CONFIG}`)).toBe(config);
    await untilRunning("kept");
    await deliver("kept", "after-the-upgrade");
    expect(await sh(`diff /job/kept.before ${SPOOL}/kept.out | grep '^[<>]' || true`)).toBe("> after-the-upgrade");
  });

  test("removal stops the service cleanly, and keeps state and configuration", async () => {
    await sh("apt remove --yes tenon");
    expect(await sh(existing(...PROGRAM_FILES))).toBe("");
    expect((await attempt("pgrep -u tenon")).stdout).toBe("");
    expect(await sh("journalctl -u tenon -n 4 -o cat")).toContain("Deactivated successfully");
    expect(await sh("grep -rl kept.in /var/lib/tenon")).not.toBe("");
    expect(await sh(`cat ${CONFIG}`)).toContain("cpuTimeLimitMs");
  });

  test("a purge deletes state and configuration, and spares the users' files", async () => {
    await sh("apt purge --yes tenon");
    expect(await sh(existing("/var/lib/tenon", "/etc/tenon", `${SPOOL}/kept.out`))).toBe(`${SPOOL}/kept.out`);
    expect(await sh(BOOT_LINKS)).toBe("");
  });
}

export function rpmLife({ sh, attempt, property, save }: Service) {
  // Debian's own packages are unknown to rpm, so it cannot check dependencies here.
  const rpm = (action: string) => sh(`rpm --nodeps ${action}`);

  test("the rpm installs and starts", async () => {
    await sh(`userdel tenon; groupdel tenon; rm -r ${SPOOL}`);
    await rpm("--install tenon-*-1.x86_64.rpm");
    expect(await property("ActiveState")).toBe("inactive");
    await sh(`echo '// edited' >>${CONFIG} && systemctl enable --now tenon`);
    const health = JSON.parse(await sh(`${CURL} http://tenon/health`));
    expect(health).toMatchObject({ status: "ok", resourceLimitsMode: "enforce" });
    expect(health.resourceLimitsObstacle).toBeUndefined();
    // Its Program is missing, so that it is saved without the cost of starting it.
    await save(oneFlow("kept", instanceOf("org.example.absent@1.0.0", "kept.in"), "main = print", instanceOf(STDOUT)));
  });

  test("the rpm upgrades, restarting the service and keeping state and an edited configuration", async () => {
    const [runner, config] = [await property("MainPID"), await sh(`cat ${CONFIG}`)];
    await rpm("--upgrade tenon-*-2.x86_64.rpm");
    expect(await property("MainPID")).not.toBe(runner);
    expect(await sh(`cat ${CONFIG}`)).toBe(config);
    expect(await sh(`${CURL} http://tenon/documents`)).toContain('"kept"');
  });

  test("the rpm erases, stopping the service and keeping state", async () => {
    await rpm("--erase tenon");
    expect(await sh(existing(...PROGRAM_FILES, `${CONFIG}.rpmsave`))).toBe(`${CONFIG}.rpmsave`);
    expect((await attempt("pgrep -u tenon")).stdout).toBe("");
    expect(await sh(BOOT_LINKS)).toBe("");
    expect(await sh("grep -rl kept.in /var/lib/tenon")).not.toBe("");
  });
}
