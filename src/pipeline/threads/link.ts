import type { Server, Socket } from "node:net";
import { ProtocolError } from "../../protocol/frames.js";
import { acceptOne, type Receiver } from "../../protocol/sockets.js";

export interface LinkListener {
  /** May throw a `ProtocolError`. */
  readonly receive: Receiver;
  /** The plugin has connected, or has caught up with what was written to it. */
  writable(): void;
  /** Called at most once, and never after `close`. */
  lost(violation?: string): void;
}

/** One socket between the Pipeline and a plugin process, from listening for it to its end. */
export class Link {
  /** Present while the plugin is connected. */
  socket: Socket | undefined;
  isOpen = true;
  private server: Server | undefined;

  constructor(private readonly listener: LinkListener) {}

  async listen(path: string): Promise<void> {
    const receive: Receiver = (bytes) => {
      try {
        if (this.isOpen) this.listener.receive(bytes);
      } catch (error) {
        this.failOn(error);
      }
    };
    this.server = await acceptOne(path, receive, (socket) => {
      this.socket = socket.on("close", () => this.lose()).on("drain", () => this.listener.writable());
      if (this.isOpen) this.listener.writable();
      else this.close();
    });
    if (!this.isOpen) this.close();
  }

  /** Ends the link if `error` is the plugin's fault, and throws it otherwise. */
  failOn(error: unknown): void {
    if (!(error instanceof ProtocolError)) throw error;
    this.lose(error.message);
  }

  /** Closes once the plugin has been sent all that was written. */
  end(): void {
    const { socket } = this;
    this.socket = undefined;
    this.close();
    // Closing with unread input would reset the connection, and the plugin could miss its last results.
    socket?.resume().end();
  }

  close(): void {
    this.isOpen = false;
    this.server?.close();
    this.socket?.destroy();
    this.socket = undefined;
  }

  private lose(violation?: string): void {
    if (!this.isOpen) return;
    this.close();
    this.listener.lost(violation);
  }
}
