import assert from "node:assert/strict";
import { AsyncResource } from "node:async_hooks";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";

import express from "express";
import { rateLimit } from "express-rate-limit";
import { SlidingWindowStore } from "sliding-window-client/express";

import { expressApp, get, serve, statuses } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { eventually } from "./support/servers.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const newStore = () => new SlidingWindowStore(redis, { prefix: newPrefix(), timeoutMs });

async function start(t, options) {
  const [store, events] = [newStore(), new EventEmitter()];
  const decrement = t.mock.method(store, "decrement");
  const settings = { store, windowMs: 3_600_000, keyGenerator: () => "user", ...options };
  const url = await expressApp(t, settings, (response) => events.emit("hold", response));
  return {
    url,
    store,
    hits: async () => (await store.get("user")).totalHits,
    /** Makes a request that the handler has, and has not answered. */
    async hold(signal) {
      fetch(`${url}/?hold=1`, { signal }).catch(() => {});
      return (await once(events, "hold"))[0];
    },
    async decrements(count) {
      await eventually(() => assert.equal(decrement.mock.callCount(), count));
      await Promise.all(decrement.mock.calls.map(({ result }) => result));
    },
  };
}

test("a 429 never refunds another request's hit", async (t) => {
  const app = await start(t, { limit: 2, skipFailedRequests: true });
  const [first, second] = [await app.hold(), await app.hold()];
  const denied = await Promise.all(Array.from({ length: 10 }, () => get(app.url)));
  assert.deepEqual(new Set(denied.map(({ status }) => status)), new Set([429]));
  await app.decrements(10);
  assert.equal(await app.hits(), 2);

  first.sendStatus(500);
  second.sendStatus(200);
  await app.decrements(11);
  assert.deepEqual(await statuses(app.url, 2), [200, 429]);
});

test("requests that overlap each refund their own hit", async (t) => {
  const app = await start(t, { limit: 100, skipFailedRequests: true });
  const outcomes = Array.from({ length: 30 }, (_, index) => (index % 3 ? 500 : 200));
  await Promise.all(outcomes.map((status) => get(`${app.url}/?status=${status}`)));
  await app.decrements(20);
  assert.equal(await app.hits(), 10);
});

test("a request that its caller drops is refunded", async (t) => {
  const app = await start(t, { limit: 2, skipFailedRequests: true });
  const caller = new AbortController();
  await app.hold(caller.signal);
  await get(app.url);
  caller.abort();
  await app.decrements(1);
  assert.equal(await app.hits(), 1);
});

test("skipSuccessfulRequests counts only failures", async (t) => {
  const app = await start(t, { limit: 2, skipSuccessfulRequests: true });
  for (const count of [1, 2, 3]) {
    assert.equal((await get(app.url)).status, 200);
    await app.decrements(count);
  }
  assert.deepEqual(await statuses(`${app.url}/?status=401`, 3), [401, 401, 429]);
});

test("a decrement outside a request is refused", async (t) => {
  const app = await start(t, { limit: 2 });
  await get(app.url);
  await assert.rejects(app.store.decrement("user"), /only the current request's hit/);
  assert.equal(await app.hits(), 1);
});

test("getKey and resetKey work, and leave other data alone", async () => {
  const store = newStore();
  const middleware = rateLimit({ store, limit: 5 });
  await store.increment("user");
  assert.equal((await middleware.getKey("user")).totalHits, 1);
  await middleware.resetKey("user");
  assert.equal((await middleware.getKey("user")).totalHits, 0);

  await redis.set(`${store.prefix}profile`, "data");
  await assert.rejects(middleware.resetKey("profile"), /WRONGTYPE/);
  assert.equal(await redis.get(`${store.prefix}profile`), "data");
});

test("settings from the environment, and no limit at all, work as numbers do", async (t) => {
  const strings = await start(t, { limit: "2", windowMs: "3600000" });
  assert.deepEqual(await statuses(strings.url, 3), [200, 200, 429]);
  const unlimited = await start(t, { limit: Infinity });
  assert.deepEqual(await statuses(unlimited.url, 2), [200, 200]);
  assert.equal(await unlimited.hits(), 2);
});

const byPlan = {
  keyGenerator: ({ headers }) => headers.user,
  limit: async ({ headers }) => ({ free: 2, paid: 4 })[headers.plan],
};

test("`limit` may be a function, and denied requests still do not count", async (t) => {
  const { url } = await start(t, { ...byPlan, skipFailedRequests: true });
  const free = { user: "a", plan: "free" };
  const callers = Array.from({ length: 20 }, (_, n) =>
    n % 2 ? free : { user: "b", plan: "paid" },
  );
  const replies = await Promise.all(callers.map((headers) => get(url, headers)));
  const admitted = callers.filter((_, index) => replies[index].status === 200);
  assert.equal(
    admitted
      .map(({ user }) => user)
      .sort()
      .join(""),
    "aabbbb",
  );
  assert.ok((await get(url, free)).headers["retry-after"] > 3500);

  const paid = { user: "a", plan: "paid" };
  assert.equal((await get(`${url}/?status=500`, paid)).headers["x-ratelimit-remaining"], "1");
  await eventually(async () =>
    assert.equal((await get(url, paid)).headers["x-ratelimit-remaining"], "1"),
  );
  assert.equal((await get(url, { user: "a", plan: "unlisted" })).status, 500);
});

test("a `limit` function holds after a body parser, and in another request's context", async (t) => {
  const lines = [];
  const store = new SlidingWindowStore(redis, {
    prefix: newPrefix(),
    timeoutMs,
    log: (line) => lines.push(line),
  });
  let first;
  const mixUp = (_, __, next) => (first ??= new AsyncResource("pool")).runInAsyncScope(next);
  const app = express().use(express.json()).use("/mixed", mixUp);
  const url = await serve(
    t,
    app.use(rateLimit({ ...byPlan, store }), (_, response) => response.end()),
  );

  const headers = { user: "a", plan: "free", "content-type": "application/json" };
  for (const status of [200, 200, 429]) {
    const body = JSON.stringify(["x".repeat(90_000)]);
    assert.equal((await fetch(url, { method: "POST", headers, body })).status, status);
  }
  assert.deepEqual([lines, (await store.get("a")).totalHits], [[], 2]);

  await get(`${url}/mixed`, { user: "b", plan: "paid" });
  assert.deepEqual(await statuses(`${url}/mixed`, 3, { user: "c", plan: "free" }), [200, 200, 429]);
  assert.match(lines.join(), /counts denied requests too/);
});

test("an option that cannot be honoured stops the start-up", () => {
  for (const [options, message] of [
    [{ limit: NaN }, /`limit` must be/],
    [{ windowMs: "15m" }, /`windowMs` must be .* not '15m'/],
    [{ windowMs: 0 }, /`windowMs` must be/],
    [{ windowMs: 400 * 86_400_000 }, /`windowMs` must be/],
  ]) {
    assert.throws(() => rateLimit({ ...options, store: newStore() }), message);
  }
});

test("two limits cannot count each other's requests by accident", () => {
  const store = new SlidingWindowStore(redis);
  rateLimit({ store, limit: 100 });
  for (const limit of [100, 5]) {
    assert.throws(() => rateLimit({ store: new SlidingWindowStore(redis), limit }), /`prefix`/);
  }
  rateLimit({ store: new SlidingWindowStore(redis, { prefix: "sw:express:" }), limit: 100 });
  assert.throws(() => rateLimit({ store, limit: 5, validate: false }), /its own `store`/);
});
