import { PayloadWriter, runPlugin, type FailurePolicy } from "../../sdk/index.js";
import { Schedule } from "./schedule.js";
import { followSchedule } from "./ticks.js";

interface CronConfig {
  readonly schedule: string;
  readonly timezone?: string;
  readonly source?: Pick<FailurePolicy, "onError">;
  readonly maxDeadLetterBytes?: number;
}

runPlugin<CronConfig>({
  source(context) {
    const { config } = context;
    const schedule = new Schedule(config.schedule, config.timezone ?? "UTC");
    const payload = new PayloadWriter();
    let missed = 0;

    function submitTick(atMs: number, skipped: number): void {
      const hasRoom = context.hasRoom(0);
      const dropped = hasRoom ? skipped : skipped + 1;
      if (dropped > 0) context.countDropped(dropped);
      missed += dropped;
      if (!hasRoom) return;
      context.submit(
        0,
        payload.integer(1, atMs).string(2, schedule.localTime(atMs)).integer(3, missed).finish(),
        undefined,
      );
      missed = 0;
    }

    return {
      failurePolicy: { ...config.source, maxDeadLetterBytes: config.maxDeadLetterBytes },
      read: (stopping) => followSchedule(schedule, stopping, submitTick),
      settle(_, { status }) {
        if (status !== "OK") context.countDropped(1);
      },
    };
  },
});
