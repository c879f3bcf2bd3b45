// What the three stores have in common.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Limiter } from "sliding-window-client";

import { get, statuses } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const HOUR = 3_600_000;
const redis = await ioredis.single(file, server.port);
const limiter = new Limiter(redis, { timeoutMs });

for (const [name, { ours, start }] of Object.entries(frameworks)) {
  const app = (t, options) =>
    start(t, ours(redis, { prefix: newPrefix(), timeoutMs, ...options }), 2, HOUR);

  test(`${name}: a shadow denies nothing, and its name counts what it would`, async (t) => {
    assert.deepEqual(await statuses(await app(t, { name, shadow: true }), 5), Array(5).fill(200));
    assert.match(await redis.info("sw"), new RegExp(`sw_limit_${name}:.*shadowed=3`));
    assert.throws(() => ours(redis, { name: "a b" }), /`name`/);
    assert.throws(() => ours(redis, { shadow: "no" }), /`shadow`/);
  });

  test(`${name}: an override raises or lowers the framework's limit`, async (t) => {
    for (const limit of [5, 1]) {
      const prefix = newPrefix();
      const url = await app(t, { prefix });
      await get(url);
      await limiter.override((await redis.keys(`${prefix}*`))[0], "1d", `${limit}/h`);
      assert.deepEqual(await statuses(url, limit), [...Array(limit - 1).fill(200), 429]);
    }
  });
}
