// Prints each of our stores beside the framework's stock Redis store, on one server and client.
import assert from "node:assert/strict";
import { Agent, get } from "node:http";
import { createRequire } from "node:module";

import { ioredis } from "../test/support/clients.mjs";
import { frameworks } from "../test/support/frameworks.mjs";
import { openScope, startServer } from "../test/support/servers.mjs";
import { startWorker } from "../test/support/workers.mjs";

const WINDOW_MS = 60_000;
const KEYS = 1000;
const ROUNDS = 35;
const WARM_UP_ROUNDS = 8;
const ROUND_MS = 50;
const NEVER_REACHED = 1_000_000;
const FULL = 5;

const FastifyRedisStore = createRequire(import.meta.url)("@fastify/rate-limit/store/RedisStore");

/** Each calls a store as its framework does, and gives whether the request is admitted. */
const callers = {
  async Express({ store }, limit) {
    await store.init({ limit, windowMs: WINDOW_MS });
    return async (key) => (await store.increment(key)).totalHits <= limit;
  },
  async Fastify({ store: Store, redis }, max) {
    const store = Store
      ? new Store({ max, timeWindow: WINDOW_MS })
      : new FastifyRedisStore(false, false, redis);
    return (key) =>
      new Promise((resolve, reject) => {
        const answer = (error, result) => (error ? reject(error) : resolve(result.current <= max));
        store.incr(key, answer, WINDOW_MS, max);
      });
  },
  async Nest({ storage }, limit) {
    return async (key) =>
      !(await storage.increment(key, WINDOW_MS, limit, WINDOW_MS, "default")).isBlocked;
  },
};

const keys = Array.from({ length: KEYS }, (_, index) => `10.0.${index >> 8}.${index & 255}`);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function callsPerSecond(call, inFlight, expected) {
  const started = performance.now();
  let count = 0;
  const loop = async () => {
    while (performance.now() - started < ROUND_MS) {
      assert.equal(await call(keys[count++ % KEYS]), expected);
    }
  };
  await Promise.all(Array.from({ length: inFlight }, loop));
  return (count * 1000) / (performance.now() - started);
}

/** Takes short turns, swapping who goes first, so that the machine's drift falls on both. */
async function race(labels, calls, inFlight, expected) {
  const rates = { stock: [], ours: [] };
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const side of round % 2 ? ["ours", "stock"] : ["stock", "ours"]) {
      const rate = await callsPerSecond(calls[side], inFlight, expected);
      if (round >= 0) rates[side].push(rate);
    }
  }
  const [stock, ours] = [median(rates.stock), median(rates.ours)];
  const ratio = median(rates.ours.map((rate, round) => rate / rates.stock[round]));
  const figures = [inFlight, stock, ours].map((n) => Math.round(n).toLocaleString("en"));
  console.log(`| ${[...labels, ...figures, ratio.toFixed(2)].join(" | ")} |`);
}

async function raceStores(redis) {
  console.log(`Store calls a second from one ioredis client, over ${KEYS} keys:\n`);
  console.log("| Store | Requests | In flight | Stock | Ours | Ours / stock |");
  console.log("|---|---|--:|--:|--:|--:|");
  for (const [name, { ours, stock }] of Object.entries(frameworks)) {
    for (const admitted of [true, false]) {
      const limit = admitted ? NEVER_REACHED : FULL;
      for (const inFlight of [1, 50]) {
        await redis.flushall();
        const calls = {
          stock: await callers[name](await stock(redis), limit),
          ours: await callers[name](ours(redis, { prefix: "sw:" }), limit),
        };
        for (const call of Object.values(calls)) {
          for (let used = 0; used < FULL; used++) await Promise.all(keys.map(call));
        }
        await race([name, admitted ? "admitted" : "denied"], calls, inFlight, admitted);
      }
    }
  }
}

async function raceApps(scope, port) {
  console.log("\nHTTP requests a second to one worker, all admitted:\n");
  console.log("| App | In flight | Stock | Ours | Ours / stock |");
  console.log("|---|--:|--:|--:|--:|");
  const agent = new Agent({ keepAlive: true });
  scope.after(() => agent.destroy());
  const request = (url) => () =>
    new Promise((resolve, reject) => {
      const read = (reply) => reply.resume().on("end", () => resolve(reply.statusCode));
      get(url, { agent }, read).on("error", reject);
    });
  for (const name of Object.keys(frameworks)) {
    const urls = await startWorker(scope, {
      name,
      port,
      limit: NEVER_REACHED,
      windowMs: WINDOW_MS,
    });
    const calls = { stock: request(urls.stock), ours: request(urls.ours) };
    for (const inFlight of [50, 1]) await race([name], calls, inFlight, 200);
  }
}

const scope = openScope();
try {
  const { port } = await startServer(scope, { config: 'save ""\n' });
  await raceStores(await ioredis.single(scope, port));
  await raceApps(scope, port);
} finally {
  await scope.close();
}
