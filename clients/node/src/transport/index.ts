import { Cluster } from "./cluster.js";
import type { Driver, RedisClient } from "./driver.js";
import { type Ioredis, ioredisDriver } from "./ioredis.js";
import { type NodeRedis, nodeRedisDriver } from "./node-redis.js";
import { type Router, Server } from "./server.js";

const transports = new WeakMap<RedisClient, { driver: Driver; routers: Map<number, Router> }>();

/** The limiters and stores of one client share their connections, if they share a timeout. */
export function transportFor(client: RedisClient, timeoutMs: number): [Driver, Router] {
  const transport = transports.get(client) ?? {
    driver: driverFor(client),
    routers: new Map<number, Router>(),
  };
  transports.set(client, transport);
  const { driver, routers } = transport;
  const settings = { driver, timeoutMs, address: undefined };
  const router = routers.get(timeoutMs) ?? new (driver.isCluster ? Cluster : Server)(settings);
  routers.set(timeoutMs, router);
  return [driver, router];
}

function driverFor(client: RedisClient): Driver {
  if (typeof client?.sendCommand !== "function" || !("on" in client)) {
    throw new TypeError("The first argument must be an ioredis or node-redis client.");
  }
  return "call" in client
    ? ioredisDriver(client as unknown as Ioredis)
    : nodeRedisDriver(client as unknown as NodeRedis);
}
