/**
 * Charges one request to `key`, on a node-redis client or cluster.
 *
 * @param {import("redis").RedisClientType | import("redis").RedisClusterType} redis
 * @param {string} key
 * @param {string} window such as "1m"
 * @param {number} limit
 * @returns {Promise<{allowed: boolean, remaining: number, waitMs: number}>}
 */
export async function acquire(redis, key, window, limit) {
  const command = ["SW.ACQUIRE", key, window, String(limit), "WITHINFO"];
  // A cluster is told the key to route by, and that the command is not read-only.
  /** @type {number[]} */
  const [allowed, remaining, waitMs] = await ("masters" in redis
    ? redis.sendCommand(key, false, command)
    : redis.sendCommand(command));
  return { allowed: allowed === 1, remaining, waitMs };
}
