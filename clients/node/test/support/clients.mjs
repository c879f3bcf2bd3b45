import { host } from "./servers.mjs";

const ignore = () => {};

function ioredisClients(library) {
  const open = (make) => async (scope, port, options) => {
    const { default: module } = await import(library);
    const client = make(module, port, options).on("error", ignore);
    scope.after(() => client.disconnect());
    await client.ping();
    return client;
  };
  return {
    single: open(({ Redis }, port, options) => new Redis({ host, port, ...options })),
    cluster: open(({ Cluster }, port, options) => new Cluster([{ host, port }], options)),
    sentinel: open(
      ({ Redis }, port, options) =>
        new Redis({ name: "limits", sentinels: [{ host, port }], ...options }),
    ),
  };
}

function nodeRedisClients(library) {
  const open = (factory, address) => async (scope, port, options) => {
    const client = (await import(library))[factory]({ ...address({ host, port }), ...options });
    await client.on("error", ignore).connect();
    scope.after(() => client.destroy());
    return client;
  };
  return {
    single: open("createClient", (socket) => ({ socket })),
    pool: open("createClientPool", (socket) => ({ socket })),
    cluster: open("createCluster", (socket) => ({ rootNodes: [{ socket }] })),
    sentinel: open("createSentinel", (node) => ({ name: "limits", sentinelRootNodes: [node] })),
  };
}

export const ioredis = ioredisClients("ioredis");
export const nodeRedis = nodeRedisClients("redis");

/** Each opens a client with its default settings, but for the options given. */
export const libraries = {
  "ioredis 6": ioredis,
  "ioredis 5": ioredisClients("ioredis5"),
  "node-redis 6": nodeRedis,
  "node-redis 5": nodeRedisClients("redis5"),
};
