const LOOK_EVERY_MS = 10_000;
const BUSY_SHARE = 0.01;

/**
 * Collects this thread's garbage once each time that it goes quiet. Records leave so little of it that V8 may see no
 * reason to for months, and would keep the pages that a burst has dirtied.
 */
export function collectGarbageAfterBursts(): void {
  let lastActiveMs = 0;
  let wasBusy = false;
  setInterval(() => {
    const { active } = performance.eventLoopUtilization();
    const isBusy = active - lastActiveMs > BUSY_SHARE * LOOK_EVERY_MS;
    if (wasBusy && !isBusy && process.features.inspector) void collect();
    else wasBusy = isBusy;
    lastActiveMs = active;
  }, LOOK_EVERY_MS).unref();

  // A session inside the process opens no port, and unlike `--expose-gc` it also shrinks the heap.
  async function collect(): Promise<void> {
    const session = new (await import("node:inspector")).Session();
    session.connect();
    await new Promise((done) => session.post("HeapProfiler.collectGarbage", done));
    session.disconnect();
    wasBusy = false;
    lastActiveMs = performance.eventLoopUtilization().active;
  }
}
