import { host } from "./servers.mjs";

const ignore = () => {};

/**
 * Makes a function that opens a client. Its `unconnected` does not wait, and so works on a bad
 * setting. The option `login` is the primaries' `username` and `password`.
 */
function form(library, make, connect, close) {
  const create = async (scope, port, { login, ...options } = {}) => {
    const module = await import(library);
    const client = make({ ...module.default, ...module }, { host, port }, login, options);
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
    connect(client).catch(ignore);
    return client;
  };
  return open;
}

function ioredisClients(library) {
  const open = (make) =>
    form(
      library,
      make,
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
  const open = (make) =>
    form(
      library,
      make,
      (client) => client.connect(),
      (client) => void (client.isOpen && client.destroy()),
    );
  return {
    single: open(({ createClient }, socket, login, options) =>
      createClient({ socket, ...login, ...options }),
    ),
    // `createClientPool` is the same, and came in version 5.9.
    pool: open(({ createClient }, socket, login, { pool, ...options }) =>
      createClient({ socket, ...login, ...options }).createPool(pool),
    ),
    cluster: open(({ createCluster }, socket, defaults, options) =>
      createCluster({ rootNodes: [{ socket }], defaults, ...options }),
    ),
    sentinel: open(({ createSentinel }, node, nodeClientOptions, options) =>
      createSentinel({ name: "limits", sentinelRootNodes: [node], nodeClientOptions, ...options }),
    ),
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
