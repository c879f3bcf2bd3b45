// The calls that wrap a piece of work: wait, hold, spend and lease.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import express from "express";
import { DeniedError, Limiter } from "sliding-window-client";

import { get, serve } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { becomes } from "./support/outages.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const newLimiter = () => new Limiter(redis, { prefix: newPrefix(), timeoutMs });
const stateOf = async (limiter, limit) => (await limiter.peek(limit)).limits[0];
const usedOf = async (limiter, limit) => (await stateOf(limiter, limit)).used;
const neverRuns = () => assert.fail("The work ran.");

describe("wait", () => {
  test("sleeps until its turn", async () => {
    const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/500ms" }];
    const first = await limiter.wait(limit, { maxWait: "1m" });
    assert.ok((await limiter.wait(limit, { maxWait: "1m" })).allowed);
    // Node's timers count in whole milliseconds, as does the server.
    assert.ok((await stateOf(limiter, limit)).nowMs >= first.limits[0].nowMs + 498);
  });

  test("asks again on a counter that cannot book, unless the wait is too long", async () => {
    const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/200ms", fixed: true }];
    const calls = [1, 2, 3].map(() => limiter.wait(limit, { maxWait: "1m" }));
    const periods = (await Promise.all(calls)).map(({ allowed, limits: [{ nowMs }] }) => {
      assert.ok(allowed);
      return Math.floor(nowMs / 200);
    });
    assert.equal(new Set(periods).size, 3);
    const never = { key: "b", rule: "0/d", weighted: true };
    assert.equal((await limiter.wait(never, { maxWait: "1h" })).allowed, false);
    await assert.rejects(limiter.wait(limit, { maxWait: "soon" }), /`maxWait`/);
  });

  test("is denied when the turn is too far off, and gives back a turn on abort", async () => {
    const [limiter, limit] = [newLimiter(), { key: "a", rule: "1/30d" }];
    await limiter.charge(limit);
    assert.equal((await limiter.wait(limit, { maxWait: "1m" })).allowed, false);

    const caller = new AbortController();
    const waiting = limiter.wait(limit, { maxWait: "31d", signal: caller.signal });
    const waitDays = async () => Math.round((await limiter.peek(limit)).waitMs / 86_400_000);
    assert.equal(await waitDays(), 60);
    caller.abort(new Error("gone"));
    await assert.rejects(waiting, /gone/);
    assert.equal(await waitDays(), 30);
  });
});

describe("spend", () => {
  const tokens = { key: "tokens", rule: "10000/h", cost: 4000 };

  test("settles down or up, and leaves a limit without a cost alone", async () => {
    const limiter = newLimiter();
    const limits = [{ key: "requests", rule: "10/h" }, tokens, { ...tokens, key: "team" }];
    const usage = () => Promise.all(limits.map((limit) => usedOf(limiter, limit)));
    const result = await limiter.spend(limits, async ({ used, decision }) => {
      assert.deepEqual(await usage(), [1, 4000, 4000]);
      used(2500);
      return decision.remaining;
    });
    assert.equal(result, 9);
    assert.deepEqual(await usage(), [1, 2500, 2500]);
    await limiter.spend(limits, ({ used }) => used(9000, "team"));
    assert.deepEqual(await usage(), [2, 6500, 11_500]);
    await assert.rejects(limiter.spend(limits, neverRuns), DeniedError);
  });

  test("work that throws pays what it reported, or else its estimate", async () => {
    const limiter = newLimiter();
    const fail = (report) => (estimate) => {
      report(estimate);
      throw new Error("upstream");
    };
    await assert.rejects(
      limiter.spend(
        tokens,
        fail(({ used }) => used(100)),
      ),
      /upstream/,
    );
    await assert.rejects(
      limiter.spend(
        tokens,
        fail(() => {}),
      ),
      /upstream/,
    );
    assert.equal(await usedOf(limiter, tokens), 4100);
  });

  test("usage that could not be recorded is refused", async () => {
    const limiter = newLimiter();
    await assert.rejects(limiter.spend({ ...tokens, cost: -1 }, neverRuns), /`cost`/);
    await assert.rejects(
      limiter.spend({ key: "requests", rule: "5/h" }, ({ used }) => used(1)),
      /`cost`/,
    );
    await assert.rejects(
      limiter.spend(tokens, ({ used }) => used(undefined)),
      /`units`/,
    );
    await assert.rejects(
      limiter.spend(tokens, ({ used }) => used(1, "other")),
      /`key`/,
    );
    assert.equal(await usedOf(limiter, tokens), 8000);
  });
});

describe("hold", () => {
  const limits = [
    { key: "tokens", rule: "10000/h", cost: 4000 },
    { key: "money", rule: "100000/h", cost: 10_000, name: "dollars" },
    { key: "slots", rule: "1/h", lease: true },
  ];
  const usage = (limiter) =>
    Promise.all(limits.map(({ key, rule }) => usedOf(limiter, { key, rule })));

  test("takes one round trip, and settles each limit to its own number in another", async () => {
    const limiter = newLimiter();
    await limiter.check();
    await server.admin.config("RESETSTAT");
    const hold = await limiter.hold(limits);
    hold.used({ tokens: 2499.5, dollars: 25_000 });
    assert.throws(() => hold.used({ tokens: 1, slots: 1 }), /`key`/);
    await Promise.all([hold.end(), hold[Symbol.asyncDispose]()]);
    const calls = (await server.admin.info("commandstats")).match(/sw\.\w+:calls=\d+/gi);
    assert.equal(calls.join().toLowerCase(), "sw.macquire:calls=2");
    assert.deepEqual(await usage(limiter), [2500, 25_000, 0]);
  });

  test("a response carries it until it ends, fails or is abandoned; a denial is a 429", async (t) => {
    const limiter = newLimiter();
    let hold, streaming;
    const app = express().set("env", "test");
    app.use(async (_, response) => {
      hold = (await limiter.hold(limits)).endWith(response);
      streaming = response;
      hold.used({ tokens: 100, money: 1 });
      response.write("first");
    });
    const url = await serve(t, app);
    const endings = [() => streaming.end(), () => streaming.destroy(), (body) => body.cancel()];
    for (const [index, end] of endings.entries()) {
      const { body } = await fetch(url);
      const { status, headers } = await get(url);
      assert.deepEqual([status, headers.ratelimit], [429, '"default-3";r=0']);
      assert.equal(headers["retry-after"], undefined);
      await end(body);
      await becomes(() => usage(limiter), [100 * (index + 1), index + 1, 0]);
    }
    // The work learns what it cost only after its reader has left.
    hold.used({ tokens: 700 });
    await becomes(() => usage(limiter), [900, 3, 0]);
  });

  test("a web stream carries it, even one that has already ended", async () => {
    const [limiter, stream] = [newLimiter(), new ReadableStream()];
    (await limiter.hold(limits)).endWith(stream).used(5);
    await stream.cancel();
    await becomes(() => usage(limiter), [5, 5, 0]);
    (await limiter.hold(limits)).endWith(stream).used(5);
    await becomes(() => usage(limiter), [10, 10, 0]);
  });

  test("a shadow that had no room is not charged by the settlement", async () => {
    const [limiter, trial] = [newLimiter(), { key: "trial", rule: "10/h", cost: 6, shadow: true }];
    for (const units of [7, 8]) await limiter.spend([limits[0], trial], ({ used }) => used(units));
    assert.deepEqual([await usedOf(limiter, limits[0]), await usedOf(limiter, trial)], [15, 7]);
  });

  test("a settlement that is refused is logged, and the work's result stands", async () => {
    const [prefix, lines] = [newPrefix(), []];
    const limiter = new Limiter(redis, { prefix, timeoutMs, log: (line) => lines.push(line) });
    const work = ({ used }) => (used(1), redis.set(`${prefix}tokens`, "other data"));
    assert.equal(await limiter.spend(limits[0], work), "OK");
    assert.match(lines.join(), /dropped: WRONGTYPE/);
    assert.deepEqual(limiter.stats, { outages: 0, kept: 0, dropped: 1 });
  });

  test("waits for a lease without booking, and goes when it is released", async () => {
    const limiter = newLimiter();
    const first = await limiter.hold(limits);
    await assert.rejects(limiter.hold(limits, { maxWait: "50ms" }), DeniedError);
    const second = limiter.hold(limits, { maxWait: "1m" });
    await sleep(100);
    assert.deepEqual(await usage(limiter), [4000, 10_000, 1]);
    await first.end();
    await (await second).end();
    assert.deepEqual(await usage(limiter), [8000, 20_000, 0]);
  });
});

describe("lease", () => {
  test("excludes others, and is released when the work returns or throws", async () => {
    const [limiter, limit] = [newLimiter(), { key: "slot", rule: "1/300d" }];
    const result = await limiter.lease(limit, async ({ signal }) => {
      await assert.rejects(limiter.lease(limit, neverRuns), DeniedError);
      await sleep(20);
      return signal.aborted;
    });
    assert.equal(result, false);
    await assert.rejects(
      limiter.lease(limit, () => Promise.reject(new Error("job"))),
      /job/,
    );
    assert.equal(await usedOf(limiter, limit), 0);
    await assert.rejects(limiter.lease({ ...limit, fixed: true }, neverRuns), /`fixed`/);
  });
});
