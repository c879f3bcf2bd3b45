import { Command } from "ioredis";

/**
 * Charges one request to `key`, on an ioredis `Redis` or `Cluster`.
 *
 * @param {import("ioredis").Redis | import("ioredis").Cluster} redis
 * @param {string} key
 * @param {string} window such as "1m"
 * @param {number} limit
 * @returns {Promise<{allowed: boolean, remaining: number, waitMs: number}>}
 */
export async function acquire(redis, key, window, limit) {
  const command = new Command("SW.ACQUIRE", [key, window, limit, "WITHINFO"]);
  // ioredis cannot find a module command's key, so a cluster would pick a node at random.
  // For the same reason, `keyPrefix` is not applied.
  command.getKeys = () => [key];
  const reply = await redis.sendCommand(command);
  const [allowed, remaining, waitMs] = /** @type {number[]} */ (reply);
  return { allowed: allowed === 1, remaining, waitMs };
}
