import assert from "node:assert/strict";
import { test } from "node:test";

import { Limiter } from "sliding-window-client";
import { SlidingWindowStorage } from "sliding-window-client/nest";

import { get, nestApp, statuses } from "./support/apps.mjs";
import { nodeRedis } from "./support/clients.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await nodeRedis.single(file, server.port);
const HOUR = 3_600_000;

async function start(t, ...throttlers) {
  const options = { prefix: newPrefix(), timeoutMs };
  const storage = new SlidingWindowStorage(redis, options);
  const url = await nestApp(t, { storage, throttlers, generateKey: () => "user" });
  const limiter = new Limiter(redis, options);
  const info = async (rule) => (await limiter.info({ key: "default#user", rule }))[0];
  return { url, limiter, info };
}

test("blockDuration is a ban, which retries do not extend and support can lift", async (t) => {
  const { url, limiter, info } = await start(t, { limit: 2, ttl: HOUR, blockDuration: 5 * HOUR });
  assert.equal((await get(url)).headers["x-ratelimit-reset"], "3600");
  await get(url);
  assert.equal((await get(url)).headers["retry-after"], "18000");

  await limiter.ban("default#user", "2h");
  assert.deepEqual(await statuses(url, 2), [429, 429]);
  const { bannedMs, used } = await info("2/h");
  assert.ok(bannedMs > HOUR && bannedMs <= 2 * HOUR);
  assert.equal(used, 2);

  await limiter.reset("default#user");
  assert.equal((await get(url)).status, 200);
});

test("a blockDuration of 0 denies without a ban", async (t) => {
  const { url, info } = await start(t, { limit: 1, ttl: HOUR, blockDuration: 0 });
  assert.deepEqual(await statuses(url, 2), [200, 429]);
  assert.equal((await info("1/h")).bannedMs, 0);
});

test("Retry-After covers the window when the block is shorter", async (t) => {
  const { url } = await start(t, { limit: 1, ttl: HOUR, blockDuration: 1000 });
  await get(url);
  assert.ok((await get(url)).headers["retry-after"] > 3500);
});

test("named throttlers count apart, even under one key", async (t) => {
  const short = { name: "short", limit: 5, ttl: HOUR };
  const { url } = await start(t, short, { name: "long", limit: () => 2, ttl: 24 * HOUR });
  const { headers } = await get(url);
  assert.equal(headers["x-ratelimit-remaining-short"], "4");
  assert.equal(headers["x-ratelimit-remaining-long"], "1");
  assert.deepEqual(await statuses(url, 2), [200, 429]);
});

test("a setting out of range is an error that names it, even when failing open", async () => {
  const storage = new SlidingWindowStorage(redis, { onOutage: "open" });
  await assert.rejects(storage.increment("a", 0, 5, 0, "default"), /`ttl`/);
  await assert.rejects(storage.increment("a", HOUR, -1, 0, "default"), /`limit`/);
  await assert.rejects(storage.increment("a", HOUR, 5, Infinity, "default"), /`blockDuration`/);
  assert.throws(() => new SlidingWindowStorage(redis, { onOutage: "allow" }), /`onOutage`/);
});
