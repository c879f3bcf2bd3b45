import { type EventEmitter, once } from "node:events";
import type { Socket } from "node:net";

import { classify, ConfigurationError, UnavailableError } from "../errors.js";
import { ignore, setImmediate } from "../timers.js";
import {
  type Address,
  type AddressMap,
  type Command,
  type Dial,
  type Driver,
  type Link,
  mapped,
  nameOf,
  type Opener,
  rotated,
  type Word,
} from "./driver.js";

/** About 16 charges. The server works on one batch while the next is being made. */
const BATCH_BYTES = 2560;

/** A frozen sentinel is passed over after a third of the time, or this. */
const MAX_SENTINEL_MS = 5000;

const OWN_SETTINGS = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: null,
  reconnectOnError: null,
  failoverDetector: false,
  maintNotifications: "disabled",
  connectTimeout: 0,
  disconnectTimeout: 0,
  commandTimeout: undefined,
  socketTimeout: undefined,
  enableOfflineQueue: true,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  readOnly: false,
  stringNumbers: false,
};

interface Client extends EventEmitter {
  status: string;
  manuallyClosing?: boolean;
  connect(): Promise<void>;
  disconnect(): void;
}

export interface Ioredis extends Client {
  options: Address & {
    keyPrefix?: Word;
    path?: string;
    db: number;
    name: string | null;
    sentinels: Address[] | null;
    failoverDetector: boolean;
  };
  condition?: { select: number } | null;
  /** It has the sentinels that were discovered, beside those in the settings. */
  connector: { sentinelIterator?: { sentinels: Address[] } };
  stream?: Socket;
  duplicate(settings: object): Ioredis;
  call(...command: Command): Promise<unknown>;
}

export interface IoredisCluster extends Client {
  options: { keyPrefix?: Word; natMap?: AddressMap };
  duplicate(seeds: [], settings: object): IoredisCluster;
  nodes(): Ioredis[];
}

export function ioredisDriver(client: Ioredis | IoredisCluster): Driver {
  const isCluster = "nodes" in client;
  const { name, open } = isCluster
    ? cluster(client)
    : (client.options.sentinels ? sentinel : single)(client);
  return {
    keyPrefix: client.options.keyPrefix,
    isCluster,
    name,
    // Version 5 never reaches "end" if it is closed between two attempts to connect.
    isClosed: () =>
      client.status === "end" || (client.status !== "ready" && !!client.manuallyClosing),
    open(dial) {
      // A lazy client is started as any command would start it, so that it has a life to follow.
      if (client.status === "wait") client.connect().catch(ignore);
      return open(dial);
    },
  };
}

function single(client: Ioredis): Opener {
  return {
    name: client.options.path ?? nameOf(client.options),
    open: (dial) => connect(copyOf(client), dial),
  };
}

/** Each new connection asks the sentinels for the primary. */
function sentinel(client: Ioredis): Opener {
  const { name, failoverDetector } = client.options;
  let failures = 0;
  return {
    name: String(name),
    async open(dial) {
      const sentinels = client.connector.sentinelIterator?.sentinels ?? client.options.sentinels!;
      const own = copyOf(client, {
        sentinels: rotated(sentinels, failures),
        sentinelCommandTimeout: Math.min(dial.timeoutMs / 3, MAX_SENTINEL_MS),
      });
      // ioredis reports every sentinel's refusal as "All sentinels are unreachable".
      let refusal: Error | undefined;
      own.on("sentinelError", (cause: Error) => (refusal ??= sentinelRefusal(cause, name)));
      const hasMoved = () =>
        failoverDetector && client.status === "ready" && peerOf(client) !== peerOf(own);
      try {
        const onError = (error: Error) => dial.onError((!own.stream && refusal) || error);
        return { ...(await connect(own, { ...dial, onError })), hasMoved };
      } catch (error) {
        failures++;
        throw error;
      }
    },
  };
}

function sentinelRefusal(cause: Error, name: string | null): Error | undefined {
  const [, reason] = cause.message.split(" because ");
  if (reason && classify(new Error(reason)) instanceof UnavailableError) return undefined;
  const message = reason ?? `it does not monitor a primary named "${name}"`;
  return new ConfigurationError(`A sentinel refused the client: ${message}`, { cause });
}

function peerOf({ stream }: Ioredis): string {
  return `${stream?.remoteAddress}:${stream?.remotePort}`;
}

function cluster(client: IoredisCluster): Opener {
  let turn = 0;
  return {
    name: "cluster",
    async open(dial) {
      const known = client.nodes();
      const nodes = known.length > 0 ? known : await seedsOf(client);
      if (!dial.address) return connect(copyOf(rotated(nodes, turn++)[0]!), dial);
      const address = mapped(dial.address, client.options.natMap);
      // A seed can have a password of its own.
      const node = nodes.find(({ options }) => nameOf(options) === nameOf(address)) ?? nodes[0]!;
      return connect(copyOf(node, address), dial);
    },
  };
}

/** A cluster has no nodes before it connects, nor between its attempts. */
async function seedsOf(client: IoredisCluster): Promise<Ioredis[]> {
  const scout = client.duplicate([], { lazyConnect: true, clusterRetryStrategy: null });
  try {
    await Promise.race([once(scout.on("error", ignore), "+node"), scout.connect()]);
    return scout.nodes();
  } finally {
    scout.disconnect();
  }
}

function copyOf(client: Ioredis, settings?: object): Ioredis {
  const db = client.condition?.select ?? client.options.db;
  return client.duplicate({ ...OWN_SETTINGS, db, ...settings });
}

async function connect(own: Ioredis, { signal, onError }: Dial): Promise<Link> {
  signal.throwIfAborted();
  signal.addEventListener("abort", () => {
    if (own.status !== "end") own.disconnect();
  });
  own
    .on("error", onError)
    .on("end", () => onError(new Error("the connection was closed.")))
    .on("connect", () => own.stream!.unref());
  await own.connect();
  const stream = own.stream!;
  return {
    host: own.options.host,
    hasMoved: () => false,
    send(command, isBusy) {
      if (isBusy) gather(stream);
      return own.call(...command);
    },
  };
}

/** ioredis makes a system call for each command, which costs more than all the rest of it. */
function gather(stream: Socket): void {
  if (stream.writableCorked && stream.writableLength < BATCH_BYTES) return;
  if (stream.writableCorked) stream.uncork();
  else setImmediate(() => stream.uncork());
  stream.cork();
}
