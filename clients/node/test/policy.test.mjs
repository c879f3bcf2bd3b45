// The policies, on a port where nothing listens.
import assert from "node:assert/strict";
import { test } from "node:test";

import { DeniedError, Limiter } from "sliding-window-client";

import { get, statuses } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { freePort } from "./support/servers.mjs";
import { file, impatient, newPrefix } from "./support/shared.mjs";

const HOUR = 3_600_000;
const redis = await ioredis.single.unconnected(file, await freePort());
const settings = (options) => ({ ...impatient, prefix: newPrefix(), ...options });
const local = (options) => new Limiter(redis, settings({ onOutage: "local", ...options }));

test("local counts follow repeats, force, shadows, peeks, refunds and leases", async () => {
  const [limiter, limit] = [local(), { key: "a", rule: "2/h" }];
  const remaining = async (...call) => (await limiter.charge(...call)).remaining;
  assert.equal(await remaining({ ...limit, id: "x" }), 1);
  assert.equal(await remaining({ ...limit, id: "x" }), 1);
  assert.ok((await limiter.peek(limit)).allowed);
  assert.equal(await remaining([limit, { key: "b", rule: "0/h", shadow: true }]), 0);
  assert.equal(await limiter.allow(limit), false);
  assert.equal(await limiter.settle("a", "x", 0), 1);
  assert.equal((await limiter.charge({ ...limit, cost: 2 }, { force: true })).limits[0].used, 3);

  const slot = { key: "slot", rule: "1/h" };
  await limiter.lease(slot, () => assert.rejects(limiter.lease(slot, assert.fail), DeniedError));
  assert.ok(await limiter.allow(slot));
});

test("a local log that is merged never admits more than the limit, and keeps admitting", async () => {
  const [limiter, admitted] = [local(), []];
  for (let at = 0; at < 30_000; at += 5) {
    if (await limiter.allow({ key: "a", rule: "1000/10s" }, { at })) admitted.push(at);
  }
  assert.ok(admitted.slice(1000).every((at, index) => at - admitted[index] >= 10_000));
  assert.ok(admitted.length >= 2950, `${admitted.length}`);
});

test("local counts forget the least recently used keys, and not one that is in use", async () => {
  const limiter = local();
  const allow = (key) => limiter.allow({ key, rule: "1/h" });
  await Promise.all(["idle", "busy"].map(allow));
  for (let key = 0; key < 2000; key++) {
    await allow(String(key).padEnd(10_000));
    assert.equal(await allow("busy"), false);
  }
  assert.equal(await allow("idle"), true);
});

test("bad input is an error in an outage too", async () => {
  for (const onOutage of ["local", "open", "closed"]) {
    const limiter = local({ onOutage });
    await assert.rejects(limiter.charge({ key: "a", rule: "5/fortnight" }), /`rule`/);
    await assert.rejects(limiter.charge({ key: "a", rule: "5/m", cost: -1 }), /`cost`/);
  }
  for (const share of [0, 2, NaN]) assert.throws(() => local({ share }), /`share`/);
  assert.throws(() => local({ onOutage: "allow" }), /`onOutage`/);
});

test("a callback that throws changes no decision", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const limiter = local({ onOutageChange: async () => assert.fail("The callback's own fault.") });
  assert.ok(await limiter.allow({ key: "a", rule: "1/h" }));
  await new Promise(setImmediate);
  assert.match(logged.mock.calls[0].arguments[0].message, /own fault/);
});

test("at most 10,000 settlements are kept, and for ten minutes", async (t) => {
  const limiter = local({ onOutage: "open" });
  for (let hold = 0; hold < 10_005; hold++) {
    await limiter.spend({ key: "a", rule: "5/h", cost: 1 }, () => {});
  }
  assert.deepEqual(limiter.stats, { outages: 1, kept: 10_000, dropped: 5 });
  const later = performance.now() + 600_001;
  t.mock.method(performance, "now", () => later);
  const kept = limiter.flush();
  t.mock.restoreAll();
  assert.deepEqual([await kept, limiter.stats.dropped], [0, 10_005]);
});

test("Express: a `limit` function has its local share, and holds if it cannot be asked", async (t) => {
  const { ours, start } = frameworks.Express;
  const { store } = ours(redis, settings({ onOutage: "local", share: 0.5 }));
  assert.deepEqual(await statuses(await start(t, { store }, () => 4, HOUR), 3), [200, 200, 429]);
  for (const hits of [1, 2]) assert.equal((await store.increment("no request")).totalHits, hits);
});

for (const [name, { ours, start }] of Object.entries(frameworks)) {
  const app = (t, options, own) => start(t, { ...ours(redis, settings(options)), ...own }, 4, HOUR);

  test(`${name}: the store follows its policy, and fails with none`, async (t) => {
    assert.deepEqual(await statuses(await app(t), 2), [500, 500]);
    const closed = await get(await app(t, { onOutage: "closed" }));
    assert.equal(closed.status, 503);
    assert.doesNotMatch(closed.body, /ECONNREFUSED/);
    assert.deepEqual(await statuses(await app(t, { onOutage: "open" }), 5), Array(5).fill(200));
    const shared = await app(t, { onOutage: "local", share: 0.5 });
    assert.deepEqual(await statuses(shared, 3), [200, 200, 429]);
    assert.ok((await get(shared)).headers["retry-after"] > 3500);
    assert.deepEqual(await statuses(await app(t, { onOutage: "closed", shadow: true }), 1), [200]);
  });

  if (name === "Nest") continue;
  test(`${name}: the framework's own option admits requests, and they are logged`, async (t) => {
    const lines = [];
    const log = (line) => lines.push(String(line));
    const own = { passOnStoreError: true, logger: { error: log, warn: log } };
    const url = await app(t, { log }, name === "Express" ? own : { skipOnError: true });
    assert.deepEqual(await statuses(url, 5), Array(5).fill(200));
    assert.match(lines.at(-1), /Redis is unavailable/);
  });
}
