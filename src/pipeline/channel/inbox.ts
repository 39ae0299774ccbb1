import { FrameReader } from "../../protocol/frame-reader.js";
import { FrameType, ProtocolError } from "../../protocol/frames.js";
import { NumberQueue } from "./number-queue.js";

/** The frames that a Source has sent and the channel has not taken yet, with the times at which they arrived. */
export class Inbox {
  readonly frame: FrameReader;
  /** The Source has said that no record follows. */
  ended = false;
  private receivedBytes = 0;
  private readonly arrivalEnds = new NumberQueue();
  private readonly arrivalTimes = new NumberQueue();

  constructor(maxRecordBytes: number) {
    this.frame = new FrameReader(maxRecordBytes);
  }

  append(frames: Uint8Array, now: number): void {
    this.forgetArrivalsBefore(this.receivedBytes - this.frame.unreadBytes + 1);
    this.frame.append(frames);
    this.receivedBytes += frames.length;
    this.arrivalEnds.push(this.receivedBytes);
    this.arrivalTimes.push(now);
  }

  /** When the next frame became whole, or Infinity if it has not. */
  nextReadyAt(): number {
    const frameBytes = this.frame.nextFrameBytes();
    if (frameBytes === 0) return Infinity;
    this.forgetArrivalsBefore(this.receivedBytes - this.frame.unreadBytes + frameBytes);
    return this.arrivalTimes.at(0);
  }

  /** Moves `frame` to the next record, if there is one. */
  takeRecord(): boolean {
    if (this.ended || !this.frame.next()) return false;
    if (this.frame.type === FrameType.record) return true;
    if (this.frame.type !== FrameType.end) throw new ProtocolError(`a frame of type ${this.frame.type} from a Source`);
    this.ended = true;
    return false;
  }

  private forgetArrivalsBefore(position: number): void {
    while (this.arrivalEnds.length > 0 && this.arrivalEnds.at(0) < position) {
      this.arrivalEnds.shift();
      this.arrivalTimes.shift();
    }
  }
}
