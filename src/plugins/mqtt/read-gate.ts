import type { Socket } from "node:net";

/** Reads this close together are a burst. */
const BURST_GAP_MS = 0.5;
/** The burst goes on while a rest gathers this many packets. */
const BURST_PACKETS = 4;
const REST_MS = 1;

/**
 * Decides when a socket is read. A broker writes each packet by itself, and passing one through the Pipeline costs
 * several wake-ups, however small it is. So during a burst the socket rests between reads, which gathers packets into
 * batches. Below about 2,000 packets a second, nothing waits.
 */
export class ReadGate {
  /** Its owner has no room for more. */
  isHeld = false;
  private isResting = false;
  private hasRested = false;
  private lastReadAt = -Infinity;
  private restTimer: NodeJS.Timeout | undefined;

  constructor(private readonly socket: Socket) {}

  hold(isHeld: boolean): void {
    if (isHeld === this.isHeld) return;
    this.isHeld = isHeld;
    this.apply();
  }

  /** Takes note of a read that has emptied the socket. */
  noteRead(packets: number): void {
    const now = performance.now();
    const isBurst = this.hasRested ? packets >= BURST_PACKETS : now - this.lastReadAt < BURST_GAP_MS;
    this.lastReadAt = now;
    this.hasRested = isBurst;
    if (!isBurst) return;
    this.isResting = true;
    this.apply();
    this.restTimer = this.restTimer?.refresh() ?? setTimeout(this.endRest, REST_MS);
  }

  private readonly endRest = (): void => {
    this.isResting = false;
    this.apply();
  };

  private apply(): void {
    if (this.isHeld || this.isResting) this.socket.pause();
    else this.socket.resume();
  }
}
