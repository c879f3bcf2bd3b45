/** An ioredis `Redis` or `Cluster`, or a node-redis client, pool, cluster or sentinel. */
export interface RedisClient {
  sendCommand(...args: never[]): unknown;
}

export type Word = string | Buffer;
/** Names are in lower case, which saves ioredis several conversions a call. */
export type Command = [name: string, ...args: Word[]];

export interface Address {
  host: string;
  port: number;
}

export interface Dial {
  /** A cluster node, as the cluster announces it. With none, a cluster's driver picks a node. */
  address: Address | undefined;
  /** How long the caller will wait for the connection. */
  timeoutMs: number;
  /** Closes the connection, at any stage. */
  signal: AbortSignal;
  onError: (error: Error) => void;
}

/** One connection. It never reconnects, resends or times out, nor keeps the process alive. */
export interface Link {
  host: string | undefined;
  /** `isBusy` says that other calls await their replies, so this one may share a write. */
  send(command: Command, isBusy: boolean): Promise<unknown>;
  /** Whether the application's client has been told of a new primary. */
  hasMoved(): boolean;
}

/**
 * Opens connections with the settings of the application's client, whose own queues and retries
 * would deliver a charge long after its caller had gone. Neither library is imported, so any copy
 * of either works.
 */
export interface Driver {
  /** Neither client applies its own key prefix to a module's command. */
  keyPrefix: Word | undefined;
  isCluster: boolean;
  /** Names the server, or the group of them, in reports. */
  name: string;
  isClosed(): boolean;
  open(this: void, dial: Dial): Promise<Link>;
}

/** What differs between the forms of one library. */
export type Opener = Pick<Driver, "name" | "open">;

/** ioredis's `natMap`, and node-redis's `nodeAddressMap`. */
export type AddressMap =
  Record<string, Address | undefined> | ((address: string) => Address | null | undefined);

export function nameOf({ host, port }: Address): string {
  return `${host}:${port}`;
}

export function mapped(address: Address, map: AddressMap | null | undefined): Address {
  const name = nameOf(address);
  const { host, port } = (typeof map === "function" ? map(name) : map?.[name]) ?? address;
  return { host, port };
}

/** The same items, starting from the one whose turn it is. */
export function rotated<Item>(items: readonly Item[], turn: number): Item[] {
  return items.map((_, index) => items[(index + turn) % items.length]!);
}
