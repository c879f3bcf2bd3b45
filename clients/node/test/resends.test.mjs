import assert from "node:assert/strict";
import { test } from "node:test";

import { Limiter } from "sliding-window-client";

import { expressApp, get, statuses } from "./support/apps.mjs";
import { forms, ioredis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { startProxy } from "./support/proxy.mjs";
import { eventually } from "./support/servers.mjs";
import { newPrefix, server, timeoutMs } from "./support/shared.mjs";

const HOUR = 3_600_000;
const limit = { key: "a", rule: "100/h" };
const usedOf = async (limiter, key) => (await limiter.info({ ...limit, key }))[0].used;

for (const [name, open] of forms("single", "pool")) {
  test(`${name}: a lost reply never charges, settles or strikes twice`, async (t) => {
    const proxy = await startProxy(t, server);
    const limiter = new Limiter(await open(t, proxy.port), { prefix: newPrefix(), timeoutMs });
    const lose = async (word, call) => {
      proxy.dropReplyTo(word);
      await call();
      return [await usedOf(limiter, "a"), await usedOf(limiter, "b")];
    };
    const both = [limit, { ...limit, key: "b", cost: 10 }];
    assert.deepEqual(await lose("sw.macquire", () => limiter.charge(both)), [1, 10]);
    const forced = () => limiter.charge(both, { force: true });
    assert.deepEqual(await lose("sw.macquire", forced), [2, 20]);
    const spend = () => limiter.spend({ ...limit, cost: 40 }, ({ used }) => used(20));
    assert.deepEqual(await lose("settle", spend), [22, 20]);
    assert.deepEqual(await lose("settle", () => limiter.lease(limit, () => {})), [22, 20]);
    await lose("sw.macquire", () => limiter.charge({ ...limit, cost: 90, ban: "1h", after: 2 }));
    assert.ok(await limiter.allow(limit));
    assert.deepEqual([proxy.dropped, limiter.stats.outages], [5, 0]);
  });
}

for (const [name, { ours, start }] of Object.entries(frameworks)) {
  test(`${name}: a lost reply counts once`, async (t) => {
    const proxy = await startProxy(t, server);
    const redis = await ioredis.single(t, proxy.port);
    const url = await start(t, ours(redis, { prefix: newPrefix(), timeoutMs }), 3, HOUR);
    for (const remaining of ["2", "1", "0"]) {
      proxy.dropReplyTo("sw.acquire");
      const { status, headers } = await get(url);
      assert.deepEqual([status, headers["x-ratelimit-remaining"]], [200, remaining]);
    }
    assert.equal(proxy.dropped, 3);
    assert.equal((await get(url)).status, 429);
  });
}

test("Express: a lost reply to a refund refunds once", async (t) => {
  const proxy = await startProxy(t, server);
  const redis = await ioredis.single(t, proxy.port);
  const { store } = frameworks.Express.ours(redis, { prefix: newPrefix(), timeoutMs });
  const url = await expressApp(t, { store, limit: 3, windowMs: HOUR, skipFailedRequests: true });
  await statuses(url, 2);
  proxy.dropReplyTo("sw.settle");
  await get(`${url}/?status=500`);
  await eventually(() => assert.equal(proxy.dropped, 1));
  assert.equal((await get(url)).headers["x-ratelimit-remaining"], "0");
});
