import { once } from "node:events";
import { connect, createServer } from "node:net";

import { host } from "./servers.mjs";

/**
 * Passes everything on to `server`, which can be changed for new connections. After `dropReplyTo`,
 * it cuts the connection in place of one reply.
 */
export async function startProxy(scope, server) {
  let doomedCommand;
  const proxy = { server, dropped: 0, dropReplyTo: (command) => (doomedCommand = command) };
  const listener = createServer((client) => {
    const upstream = connect(proxy.server.port, host);
    let doomed = false;
    client.on("data", (data) => {
      if (doomedCommand && data.includes(doomedCommand)) [doomed, doomedCommand] = [true, null];
      upstream.write(data);
    });
    upstream.on("data", (data) => {
      if (!doomed) return client.write(data);
      proxy.dropped++;
      client.destroy();
    });
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => {}).on("close", () => client.destroy());
  });
  await once(listener.listen(0, host), "listening");
  scope.after(() => listener.close());
  return Object.assign(proxy, { port: listener.address().port });
}
