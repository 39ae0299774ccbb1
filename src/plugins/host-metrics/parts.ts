// The parts of a sample. systeminformation runs shell commands, so nothing from the config is ever passed to it.
// Each part loads only its own function.
import { loadavg } from "node:os";
import { PayloadWriter } from "../../sdk/index.js";

export type PartName = "cpu" | "memory" | "disks" | "networks";

interface Part {
  /** Its field in `SourceRecordPayload`. */
  readonly field: number;
  /** The field's encoded messages. */
  collect(): Promise<Uint8Array[]>;
}

/** A share of nothing, such as of an interval without a clock tick, comes as NaN, which JSON cannot carry. */
function finite(value: number): number {
  return Number.isFinite(value) ? value : 0;
}

async function cpu(): Promise<Uint8Array[]> {
  const load = await (await import("systeminformation/cpu-current-load")).currentLoad();
  const message = new PayloadWriter()
    .double(1, finite(load.currentLoad))
    .double(2, finite(load.currentLoadUser))
    .double(3, finite(load.currentLoadSystem))
    .integer(4, load.cpus.length)
    .double(5, loadavg()[0]!);
  return [message.finish()];
}

async function memory(): Promise<Uint8Array[]> {
  const { total, available, swaptotal, swapused } = await (await import("systeminformation/mem")).mem();
  const message = new PayloadWriter();
  [total, total - available, available, swaptotal, swapused].forEach((bytes, index) => {
    message.integer(index + 1, Math.round(bytes));
  });
  return [message.finish()];
}

async function disks(): Promise<Uint8Array[]> {
  return (await (await import("systeminformation/fs-size")).fsSize()).map((disk) =>
    new PayloadWriter()
      .string(1, disk.mount)
      .string(2, disk.fs)
      .integer(3, disk.size)
      .integer(4, disk.used)
      .integer(5, disk.available)
      .double(6, finite(disk.use))
      .finish(),
  );
}

async function networks(): Promise<Uint8Array[]> {
  return (await (await import("systeminformation/network-stats")).networkStats("*")).map((network) => {
    const message = new PayloadWriter()
      .string(1, network.iface)
      .integer(2, network.rx_bytes)
      .integer(3, network.tx_bytes)
      .integer(4, network.rx_errors)
      .integer(5, network.tx_errors);
    if (network.rx_sec !== null) message.double(6, finite(network.rx_sec));
    if (network.tx_sec !== null) message.double(7, finite(network.tx_sec));
    return message.finish();
  });
}

export const PARTS: Record<PartName, Part> = {
  cpu: { field: 3, collect: cpu },
  memory: { field: 4, collect: memory },
  disks: { field: 5, collect: disks },
  networks: { field: 6, collect: networks },
};
