import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { freePort } from "./free-port.js";

/** Makes, for one connection, the function that sees what the client sends and passes it on. */
export type Interceptor = (client: Socket, server: Socket) => (bytes: Buffer) => void;

const passOn: Interceptor = (_, server) => (bytes) => server.write(bytes);

/** A TCP relay in front of a server: the network between it and a plugin, which a test can break. */
export async function startRelay(serverPort: number, intercept = passOn) {
  const port = await freePort();
  const sockets = new Set<Socket>();
  let held: (() => void)[] | undefined;
  const listener = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const server = connect({ port: serverPort, host: "127.0.0.1", noDelay: true });
    for (const socket of [client, server]) {
      sockets.add(socket);
      socket.on("close", () => sockets.delete(socket));
      socket.on("error", () => [client, server].forEach((each) => each.destroy()));
    }
    const forward = intercept(client, server);
    const inTurn = (step: () => void) => (held ? held.push(step) : step());
    client.on("data", (bytes) => inTurn(() => server.writable && forward(bytes)));
    client.on("end", () => inTurn(() => server.end()));
    server.pipe(client);
  });
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const relay = {
    port,
    /** Breaks the present connections. */
    cut,
    up: () => once(listener.listen(port, "127.0.0.1"), "listening"),
    down() {
      listener.close();
      cut();
    },
    /** Keeps back what clients send, until `release`. */
    hold: () => void (held = []),
    isHolding: () => Boolean(held?.length),
    release() {
      const steps = held ?? [];
      held = undefined;
      for (const step of steps) step();
    },
  };
  onTestFinished(relay.down);
  await relay.up();
  return relay;
}
