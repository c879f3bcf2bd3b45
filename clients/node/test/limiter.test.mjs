import assert from "node:assert/strict";
import { test } from "node:test";

import { Limiter } from "sliding-window-client";

import { ioredis } from "./support/clients.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const newLimiter = (prefix = newPrefix()) => new Limiter(redis, { prefix, timeoutMs });

test("a decision has every field", async () => {
  const limiter = newLimiter();
  const limit = { key: "a", rule: "10/m", name: "api" };
  await limiter.charge(limit, { at: 1000 });
  const { limits } = await limiter.charge({ ...limit, cost: 3, id: "x" }, { at: new Date(5000) });
  assert.deepEqual(limits, [
    {
      ...{ key: "a", name: "api", shadow: false, allowed: true, over: false, repeat: false },
      ...{ limit: 10, windowMs: 60_000, used: 4, remaining: 6, previous: 0, current: 4 },
      ...{ waitMs: 0, nextMs: 56_000, resetMs: 60_000, bannedMs: 0, nowMs: 5000, receipt: "x" },
    },
  ]);
  assert.match(await redis.info("sw"), /sw_limit_api:admitted=2/);
  const retry = await limiter.charge({ ...limit, cost: 3, id: "x" }, { at: 6000 });
  assert.deepEqual([retry.limits[0].repeat, retry.remaining], [true, 6]);
});

test("allow is false when denied", async () => {
  const [limiter, limit] = [newLimiter(), { key: 42, rule: "1 per Hour" }];
  assert.deepEqual([await limiter.allow(limit), await limiter.allow(limit)], [true, false]);
});

test("each algorithm gives its own wait", async () => {
  const january31 = Date.UTC(2027, 0, 31);
  for (const [options, at, waitMs] of [
    [{ rule: "1/m" }, 5000, 60_000],
    [{ rule: "1/m", buckets: 6 }, 5000, 64_999],
    [{ rule: "1/m", weighted: true }, 5000, 55_001],
    [{ rule: "1/m", fixed: true }, 5000, 55_000],
    [{ rule: "1/month", fixed: true, from: new Date(january31) }, january31, 28 * 86_400_000],
  ]) {
    const [limiter, limit] = [newLimiter(), { key: "a", ...options }];
    assert.ok(await limiter.allow(limit, { at }));
    assert.equal((await limiter.peek(limit, { at })).waitMs, waitMs);
    assert.equal((await limiter.charge(limit, { at })).waitMs, waitMs);
  }
});

test("the object rule shares a script's sorted set, or is packed", async () => {
  const [limiter, rule] = [newLimiter("script:"), { limit: 2, window: "1h" }];
  await redis
    .multi()
    .zadd("script:a", Date.now() / 1000 - 1, "old")
    .expire("script:a", 3600)
    .exec();
  assert.equal((await limiter.charge({ key: "a", rule, scores: "s" })).remaining, 0);
  assert.equal(await redis.zcard("script:a"), 2);
  await limiter.charge({ key: "b", rule, packed: true });
  assert.equal(await redis.type("script:b"), "string");
});

test("force, reserve and settle", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "10/m", cost: 8 }];
  const { receipt } = (await limiter.charge(limit, { at: 0 })).limits[0];
  assert.equal((await limiter.charge(limit, { at: 0, force: true })).limits[0].used, 16);
  assert.equal(await limiter.settle("a", receipt, 1, { at: 0 }), 8);
  assert.equal(await limiter.settle("a", "unknown", 1), null);
  const booked = await limiter.charge(limit, { at: 1000, reserve: "1m" });
  assert.deepEqual([booked.allowed, booked.waitMs], [true, 59_000]);
  assert.equal(booked.headers()["Retry-After"], undefined);
});

test("bans, by rule and by hand", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/s", ban: "1m", after: 2 }];
  const waits = [];
  for (const at of [0, 100, 200]) waits.push((await limiter.charge(limit, { at })).waitMs);
  assert.deepEqual(waits, [0, 900, 60_000]);
  assert.equal(await limiter.ban("a", "0s", { at: 30_200 }), 30_000);
  assert.ok(await limiter.allow(limit, { at: 30_200 }));
  await limiter.ban("b", "1h");
  assert.equal(await limiter.allow({ key: "b", rule: "5/s" }), false);
});

test("info describes each window of the limit that was charged, and changes nothing", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/s,3/m", ban: "1m", name: "plan" }];
  await limiter.charge(limit, { at: 0 });
  const same = {
    used: 1,
    bannedMs: 0,
    store: "packed",
    rule: "1/s,3/m",
    algorithm: "log",
    overrideMs: 0,
  };
  assert.deepEqual(await limiter.info(limit, { at: 400 }), [
    { ...same, limit: 1, windowMs: 1000, remaining: 0, waitMs: 600, nextMs: 600, resetMs: 600 },
    { ...same, limit: 3, windowMs: 60e3, remaining: 2, waitMs: 0, nextMs: 59600, resetMs: 59600 },
  ]);
  assert.equal((await limiter.peek(limit, { at: 400 })).allowed, false);
  assert.ok(await limiter.allow(limit, { at: 1000 }));
});

test("info of a key alone uses its recorded rule", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "3/m", buckets: 6 }];
  assert.equal(await limiter.info("a"), null);
  await limiter.charge(limit, { at: 0 });
  assert.deepEqual(await limiter.info("a", { at: 1 }), await limiter.info(limit, { at: 1 }));
});

test("an override outlasts a reset, until it is lifted", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/m" }];
  assert.equal(await limiter.reset("a"), false);
  assert.equal(await limiter.override("a", "1h", "5/m", { at: 0 }), 0);
  assert.equal((await limiter.charge(limit, { at: 0 })).remaining, 4);
  assert.equal(await limiter.reset("a", { at: 0 }), true);
  const [{ remaining, overrideMs }] = await limiter.info(limit, { at: 1000 });
  assert.deepEqual([remaining, overrideMs], [5, 3_599_000]);
  assert.equal(await limiter.liftOverride("a", { at: 2000 }), 3_598_000);
  assert.equal((await limiter.charge(limit, { at: 2000 })).remaining, 0);
  await assert.rejects(limiter.override("a", 60, "5/m"), /`length`/);
  await assert.rejects(limiter.override("a", "1h"), /`rule`/);
});

test("a month follows its zone, and reports the month before", async () => {
  const limiter = newLimiter();
  const limit = { key: "a", rule: "100/month", fixed: true, tz: "Asia/Tokyo", cost: 100 };
  const charge = (day) => limiter.charge(limit, { at: new Date(`2027-${day}T00:00+09:00`) });
  assert.ok((await charge("03-10")).allowed);
  assert.equal((await charge("03-29")).waitMs, 3 * 86_400_000);
  const [{ allowed, previous }] = (await charge("04-01")).limits;
  assert.deepEqual([allowed, previous], [true, 100]);
});

test("the settle option records usage after its window, once", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "1000/m", id: "x" }];
  await limiter.charge({ ...limit, cost: 100 }, { at: 0 });
  for (const at of [70_000, 71_000]) {
    const { limits } = await limiter.charge({ ...limit, cost: 5000 }, { at, settle: true });
    assert.equal(limits[0].used, 5000);
  }
  const unnamed = { ...limit, id: undefined, cost: 1 };
  await assert.rejects(limiter.charge(unnamed, { settle: true }), /`settle`/);
});

test("a receipt lasts an hour or as set, and the caller's own ID as long as its charge", async () => {
  for (const [options, own, lifeMs] of [
    [{}, {}, 3_600_000],
    [{ receiptsFor: "5m" }, {}, 300_000],
    [{}, { id: "x", for: "10s" }, 10_000],
    [{}, { id: "x" }, 86_400_000],
  ]) {
    const limiter = new Limiter(redis, { prefix: newPrefix(), timeoutMs, ...options });
    const limit = { key: "a", rule: "10/d" };
    const { receipt } = (await limiter.charge({ ...limit, ...own }, { at: 0 })).limits[0];
    const repeats = async (at) =>
      (await limiter.charge({ ...limit, id: receipt }, { at })).limits[0].repeat;
    assert.deepEqual([await repeats(lifeMs - 1), await repeats(lifeMs + 1)], [true, false]);
  }
});

test("reset never deletes a key that is not a limiter's", async () => {
  await redis.set("data:string", "value");
  await redis.hset("data:hash", "field", "value");
  await redis.zadd("data:board", 100, "a");
  await redis.zadd("data:jobs", Date.now() - 86_400_000, "a", Date.now() + 86_400_000, "b");
  for (const key of ["string", "hash", "board", "jobs"]) {
    await assert.rejects(newLimiter("data:").reset(key), /WRONGTYPE/);
    assert.equal(await redis.exists(`data:${key}`), 1);
  }
});

test("bad input gets an error that names it, and charges nothing", async () => {
  const [limiter, good] = [newLimiter("bad:"), { key: "a", rule: "5/m" }];
  for (const [limits, options, message] of [
    [{ ...good, key: undefined }, {}, /`key` must be .* not undefined/],
    [{ ...good, key: { id: 1 } }, {}, /`key` must be/],
    [{ ...good, rule: 5 }, {}, /`rule` must be/],
    [{ ...good, rule: "5/fortnight" }, {}, /fortnight/],
    [{ ...good, rule: { limit: 5, window: 60_000 } }, {}, /`window` must be a duration with/],
    [{ ...good, costs: 3 }, {}, /'costs' is not an option/],
    [{ ...good, cost: NaN }, {}, /`cost` must be/],
    [{ ...good, cost: -1 }, {}, /cost/i],
    [{ ...good, ban: 60 }, {}, /`ban` must be a duration with its unit/],
    [{ ...good, shadow: "false" }, {}, /`shadow` must be true or false/],
    [{ ...good, name: 'a"\r\nb' }, {}, /name/i],
    [good, { cost: 3 }, /'cost' is not an option/],
    [good, { at: Date.now() / 1000 }, /seconds/],
    ["a", "5/m", /`limit` must be an object/],
    [[], {}, /at least one limit/],
    [[good, { key: "b", rule: "" }], {}, /ERR/],
  ]) {
    await assert.rejects(limiter.charge(limits, options), message);
  }
  assert.deepEqual(await redis.keys("bad:*"), []);
  assert.throws(() => new Limiter("redis://localhost"), /ioredis or node-redis client/);
  assert.throws(() => new Limiter(Promise.resolve(redis)), /ioredis or node-redis client/);
  assert.throws(() => new Limiter(redis, { timeoutMs: Infinity }), /`timeoutMs`/);
  assert.throws(() => new Limiter(redis, { timeout: 5 }), /'timeout' is not an option/);
});

test("keys and IDs stay text, whatever they spell", async () => {
  const limiter = newLimiter("");
  const limits = ["AND", "FORCE", "é \r\n"].map((word) => ({ key: word, id: word, rule: "1/h" }));
  const decision = await limiter.charge(limits);
  assert.deepEqual(
    decision.limits.map(({ receipt }) => receipt),
    ["AND", "FORCE", "é \r\n"],
  );
  assert.equal(await limiter.allow({ key: "AND", rule: "1/h" }), false);
});
