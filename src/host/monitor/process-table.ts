export interface ProcessRow {
  readonly pid: number;
  readonly parentPid: number;
  readonly cpuSeconds: number;
  readonly residentBytes: number;
}

/** Every process of the host at one moment. */
export class ProcessTable {
  private readonly byPid = new Map<number, ProcessRow>();
  private readonly byParent = new Map<number, ProcessRow[]>();

  constructor(
    rows: readonly ProcessRow[],
    /** On the clock of `performance.now()`. */
    readonly takenAt: number,
  ) {
    for (const row of rows) {
      this.byPid.set(row.pid, row);
      const siblings = this.byParent.get(row.parentPid);
      if (siblings) siblings.push(row);
      else this.byParent.set(row.parentPid, [row]);
    }
  }

  /** The leader and its descendants, or nothing if it is gone. */
  treeOf(leader: number): ProcessRow[] {
    const root = this.byPid.get(leader);
    const tree = new Set(root ? [root] : []);
    for (const { pid } of tree) for (const child of this.byParent.get(pid) ?? []) tree.add(child);
    return [...tree];
  }

  /** The CPU time that the process had used when this table was taken: none, if it had not started. */
  cpuSecondsOf(pid: number): number {
    return this.byPid.get(pid)?.cpuSeconds ?? 0;
  }
}

export async function readProcessTable(): Promise<ProcessTable> {
  const { processes } = await import("systeminformation/processes");
  const { list } = await processes();
  // The library reports a failure as an empty list, and a `ps` that it cannot use as rows without CPU time.
  if (list.every(({ cpuTime }) => cpuTime === null)) throw new Error("`ps` gave no list of processes; install procps");
  const rows = list.map(({ pid, parentPid, cpuTime, memRss }) => ({
    pid,
    parentPid,
    cpuSeconds: cpuTime ?? 0,
    residentBytes: memRss * 1024,
  }));
  return new ProcessTable(rows, performance.now());
}
