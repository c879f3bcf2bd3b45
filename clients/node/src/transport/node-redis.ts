import { errorMonitor, type EventEmitter } from "node:events";

import { classify, ConfigurationError, UnavailableError } from "../errors.js";
import { doze, ignore } from "../timers.js";
import {
  type Address,
  type AddressMap,
  type Dial,
  type Driver,
  type Link,
  mapped,
  nameOf,
  type Opener,
  rotated,
  type Word,
} from "./driver.js";

const POLL_MS = 10;

const OWN_SETTINGS = {
  url: undefined, // The client has already spread it over the other settings.
  commandOptions: { timeout: undefined },
  commandsQueueMaxLength: undefined,
  clientSideCache: undefined,
  emitInvalidate: undefined,
  maintNotifications: "disabled",
  pingInterval: undefined,
  readonly: false,
};

interface Client extends EventEmitter {
  _keyPrefix?: Word;
  isOpen: boolean;
}

interface Single extends Client {
  isReady: boolean;
  options?: { socket?: Partial<Address> & { path?: string } };
  duplicate(settings: object): Single;
  connect(): Promise<unknown>;
  sendCommand(command: Word[], options?: object): Promise<unknown>;
  unref(): void;
  destroy(): void;
}

interface Pool extends Client {
  execute(use: (member: Single) => unknown): Promise<unknown>;
}

interface Sentinel extends Client {
  _execute(isReadonly: boolean, use: (member: Single) => unknown): Promise<unknown>;
  getMasterNode(): Address | undefined;
}

interface Cluster extends Client {
  _options?: { nodeAddressMap?: AddressMap };
  masters: (Address & { client?: Single })[];
  nodeClient(node: Address): Promise<Single>;
}

export type NodeRedis = Single | Pool | Sentinel | Cluster;

export function nodeRedisDriver(client: NodeRedis): Driver {
  return {
    keyPrefix: client._keyPrefix,
    isCluster: "nodeClient" in client,
    isClosed: () => !client.isOpen,
    ...openerFor(client),
  };
}

function openerFor(client: NodeRedis): Opener {
  if ("nodeClient" in client) return cluster(client);
  if ("getMasterNode" in client) return sentinel(client);
  if (!("execute" in client)) return single(client);
  const member = memberOf(client, (keep) => client.execute(keep));
  return { name: "pool", open: async (dial) => connect(await member(dial), dial) };
}

function single(client: Single): Opener {
  const { path, host = "localhost", port = 6379 } = client.options?.socket ?? {};
  return {
    name: path ?? nameOf({ host, port }),
    async open(dial) {
      const link = await connect(client, dial);
      // Only the server can say which database `select` has put the client in. The answer is late
      // if the client is blocked, so it gets only part of the time.
      if (client.isReady) {
        await Promise.race([followSelect(client, link).catch(ignore), doze(dial.timeoutMs / 4)]);
      }
      return link;
    },
  };
}

async function followSelect(client: Single, link: Link): Promise<void> {
  const info = await client.sendCommand(["CLIENT", "INFO"], { typeMapping: {} });
  const [, database] = / db=([1-9]\d*)/.exec(String(info)) ?? [];
  if (database) await link.send(["select", database], false);
}

/** The application's client listens to the sentinels, and so knows the primary. */
function sentinel(client: Sentinel): Opener {
  const member = memberOf(client, (keep) => client._execute(false, keep));
  let address: Address | undefined;
  return {
    name: "sentinel",
    async open(dial) {
      const template = await member(dial);
      const own = (address = client.getMasterNode() ?? address);
      const hasMoved = () => {
        const primary = client.getMasterNode();
        return primary !== undefined && (!own || nameOf(primary) !== nameOf(own));
      };
      return { ...(await connect(template, dial, own)), hasMoved };
    },
  };
}

function cluster(client: Cluster): Opener {
  const settings = client._options;
  if (!settings) throw new TypeError("sliding-window: a cluster needs node-redis 5.1.1 or later.");
  const member = memberOf(client, async (keep) => {
    const [first] = client.masters;
    if (!first) return;
    keep(client.masters.find((node) => node.client)?.client ?? (await client.nodeClient(first)));
  });
  let turn = 0;
  return {
    name: "cluster",
    async open(dial) {
      const template = await member(dial);
      const address = dial.address ?? rotated(client.masters, turn++)[0];
      return connect(template, dial, address && mapped(address, settings.nodeAddressMap));
    },
  };
}

/**
 * A pool, cluster or sentinel keeps its settings private, so they are copied from one of its
 * members. Until it has one, its own errors say why.
 */
function memberOf(
  client: Client,
  borrow: (keep: (member: Single) => void) => Promise<unknown>,
): (dial: Dial) => Promise<Single> {
  let member: Single | undefined;
  let borrowing: Promise<unknown> | undefined;
  let lastError: Error | undefined;
  const note = (error: unknown) => {
    if (error instanceof Error) lastError = error.cause instanceof Error ? error.cause : error;
  };
  client
    .on(errorMonitor, note)
    .on("node-error", note)
    .on("client-error", ({ error }: { error: Error }) => note(error));

  const look = () => {
    if (!client.isOpen) return;
    borrowing ??= borrow((found) => (member = found))
      .catch(ignore)
      .finally(() => (borrowing = undefined));
  };
  look(); // The application may soon have every member busy.

  return async ({ signal }) => {
    while (!member) {
      signal.throwIfAborted();
      const isRefused = lastError && !(classify(lastError) instanceof UnavailableError);
      look();
      await doze(POLL_MS);
      if (!member && (isRefused || !client.isOpen)) {
        throw lastError ?? new ConfigurationError("The client is closed: await its `connect()`.");
      }
    }
    return member;
  };
}

async function connect(template: Single, dial: Dial, address?: Address): Promise<Link> {
  const { signal, onError } = dial;
  signal.throwIfAborted();
  const socket = {
    ...template.options?.socket,
    ...address,
    reconnectStrategy: false,
    connectTimeout: 0,
    socketTimeout: undefined,
    signal, // `destroy` does not reach a socket that is still connecting.
  };
  const own = template.duplicate({ ...OWN_SETTINGS, socket }).on("error", onError);
  signal.addEventListener("abort", () => {
    try {
      own.destroy();
    } catch {
      // Version 5 refuses to destroy a client whose socket has failed.
    }
  });
  own.unref();
  await own.connect();
  return { host: socket.host, hasMoved: () => false, send: (command) => own.sendCommand(command) };
}
