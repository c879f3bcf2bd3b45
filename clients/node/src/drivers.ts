import type { Writable } from "node:stream";
import timers from "node:timers";

// Taken at load, or an application's fake timers would leave its socket corked.
const { setImmediate } = timers;

/** About 16 charges. The server works on one batch while the next is being made. */
const BATCH_BYTES = 2048;

/** An ioredis `Redis` or `Cluster`, or a node-redis client, pool, cluster or sentinel. */
export interface RedisClient {
  sendCommand(...args: never[]): unknown;
  del(key: string): Promise<unknown>;
}

export type Word = string | Buffer;
/** Names are in lower case, which saves ioredis several conversions a call. */
export type Command = [name: string, ...args: Word[]];

/** What differs between the clients. Neither library is imported, so any copy of either works. */
export interface Driver {
  /** Neither client applies its own key prefix to a module's command. */
  keyPrefix: Word | undefined;
  isConnected(): boolean;
  /** Sends a command to the primary that has its first argument as a key. */
  send(command: Command): Promise<unknown>;
  sendToPrimaries(command: Command): Promise<unknown[]>;
  /** Lets the commands of this turn of the event loop share one write, if they would not anyway. */
  gather?(): void;
}

interface Ioredis {
  options: { keyPrefix?: Word };
  status: string;
  /** A cluster has none, nor a client that has yet to connect. */
  stream?: Writable;
  call(this: unknown, ...command: Command): Promise<unknown>;
  sendCommand(command: IoredisCommand): unknown;
  nodes?(role: "master"): Ioredis[];
}

interface IoredisCommand {
  args: Word[];
  getKeys(): Word[];
}

interface NodeRedis {
  _keyPrefix?: Word;
  isReady?: boolean;
  sendCommand(...args: unknown[]): Promise<unknown>;
}

interface NodeRedisCluster extends NodeRedis {
  masters: unknown[];
  nodeClient(node: unknown): Promise<NodeRedis>;
}

export function driverFor(client: RedisClient): Driver {
  if (typeof client?.sendCommand !== "function") {
    throw new TypeError("The first argument must be an ioredis or node-redis client.");
  }
  return "call" in client
    ? ioredisDriver(client as unknown as Ioredis)
    : nodeRedisDriver(client as unknown as NodeRedis);
}

function ioredisDriver(client: Ioredis): Driver {
  // ioredis cannot find a module command's key, so a cluster would pick a node at random. `call`
  // hands the command that it builds to `this.sendCommand`, where this stand-in adds the key.
  const router = {
    options: {},
    sendCommand(command: IoredisCommand) {
      command.getKeys = () => command.args.slice(0, 1);
      return client.sendCommand(command);
    },
  };
  const sender = client.nodes ? router : client;
  return {
    keyPrefix: client.options.keyPrefix,
    isConnected: () => client.status === "ready",
    send: (command) => client.call.apply(sender, command),
    // ioredis makes a system call for each command, which costs more than all the rest of it.
    // Corking, unlike a queue of our own, keeps the order of the application's commands and ours.
    gather() {
      const { stream } = client;
      if (!stream || (stream.writableCorked && stream.writableLength < BATCH_BYTES)) return;
      if (stream.writableCorked) stream.uncork();
      else setImmediate(() => stream.uncork());
      stream.cork();
    },
    async sendToPrimaries(command) {
      await client.call("ping"); // A cluster does not know its nodes until it has connected.
      return Promise.all(
        (client.nodes?.("master") ?? [client]).map((node) => node.call(...command)),
      );
    },
  };
}

function nodeRedisDriver(client: NodeRedis): Driver {
  // Replies are read as the default types, whatever mapping the client has.
  const options = { typeMapping: {} };
  const common = { keyPrefix: client._keyPrefix, isConnected: () => client.isReady !== false };
  if ("nodeClient" in client) {
    const cluster = client as NodeRedisCluster;
    return {
      ...common,
      send: (command) => cluster.sendCommand(command[1], false, command, options),
      sendToPrimaries: (command) =>
        Promise.all(
          cluster.masters.map(async (node) =>
            (await cluster.nodeClient(node)).sendCommand(command, options),
          ),
        ),
    };
  }
  const send: Driver["send"] =
    "getMasterNode" in client
      ? (command) => client.sendCommand(false, command, options)
      : (command) => client.sendCommand(command, options);
  return { ...common, send, sendToPrimaries: async (command) => [await send(command)] };
}
