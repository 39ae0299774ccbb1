import { startCommand } from "../command.js";
import { until } from "../until.js";

/** A server that can be stopped and started again. It is up once its log matches `ready`. */
export function serverProcess(command: string, args: string[], ready: RegExp) {
  let running: ReturnType<typeof startCommand>;
  const log = () => running.output.stdout + running.output.stderr;
  return {
    log,
    async start() {
      running = startCommand(command, args, { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
      const exited = running.exited.then(() => Promise.reject(new Error(`${command} exited: ${log()}`)));
      await Promise.race([exited, until(() => ready.test(log()), log)]);
    },
    async stop() {
      running.child.kill("SIGTERM");
      await running.exited;
    },
    reload: () => running.child.kill("SIGHUP"),
  };
}
