import { host } from "./servers.mjs";

const ignore = () => {};

/** Each form connects by default. Its `unconnected` does not wait, and so works on a bad setting. */
function form(library, make, connect, close) {
  const create = async (scope, port, options) => {
    const module = await import(library);
    const client = make({ ...module.default, ...module }, { host, port }, options);
    scope.after(() => close(client));
    return client.on("error", ignore);
  };
  const open = async (...settings) => {
    const client = await create(...settings);
    await connect(client);
    return client;
  };
  open.unconnected = async (...settings) => {
    const client = await create(...settings);
    // It starts after the caller has made its limiter.
    setImmediate(() => connect(client).catch(ignore));
    return client;
  };
  return open;
}

/** The option `login` is the primaries' `username` and `password`, wherever the form takes them. */
function ioredisClients(library) {
  const open = (make) =>
    form(
      library,
      (module, address, { login, ...options } = {}) => make(module, address, login, options),
      (client) => client.ping(),
      (client) => client.disconnect(),
    );
  return {
    single: open(
      ({ default: Redis }, address, login, options) =>
        new Redis({ ...address, ...login, ...options }),
    ),
    cluster: open(
      ({ Cluster }, address, redisOptions, options) =>
        new Cluster([address], { redisOptions, ...options }),
    ),
    sentinel: open(
      ({ default: Redis }, address, login, options) =>
        new Redis({ name: "limits", sentinels: [address], ...login, ...options }),
    ),
  };
}

function nodeRedisClients(library) {
  const open = (factory, settings) =>
    form(
      library,
      (module, address, { login, pool, ...options } = {}) =>
        module[factory]({ ...settings(address, login), ...options }, pool),
      (client) => client.connect(),
      (client) => void (client.isOpen && client.destroy()),
    );
  return {
    single: open("createClient", (socket, login) => ({ socket, ...login })),
    pool: open("createClientPool", (socket, login) => ({ socket, ...login })),
    cluster: open("createCluster", (socket, defaults) => ({ rootNodes: [{ socket }], defaults })),
    sentinel: open("createSentinel", (node, nodeClientOptions) => ({
      ...{ name: "limits", sentinelRootNodes: [node], nodeClientOptions },
    })),
  };
}

const newest = { "ioredis 6": "ioredis", "node-redis 6": "redis" };
const packages = {
  newest,
  majors: { ...newest, "ioredis 5": "ioredis5", "node-redis 5": "redis5" },
  oldest: { "ioredis, oldest": "ioredis-oldest", "node-redis, oldest": "redis-oldest" },
}[process.env.SW_CLIENTS ?? "newest"];

/** Each opens a client with its default settings, but for the options given. */
export const libraries = Object.fromEntries(
  Object.entries(packages).map(([name, library]) => [
    name,
    (name.startsWith("ioredis") ? ioredisClients : nodeRedisClients)(library),
  ]),
);

export const [ioredis, nodeRedis] = Object.values(libraries);

/** node-redis has had a key prefix since version 6. */
export function hasKeyPrefix(library) {
  return !library.pool || library === libraries["node-redis 6"];
}

/** Every library's clients of these forms, each with its name. */
export function forms(...kinds) {
  return Object.entries(libraries).flatMap(([name, library]) =>
    kinds.filter((kind) => kind in library).map((kind) => [`${name}, ${kind}`, library[kind]]),
  );
}
