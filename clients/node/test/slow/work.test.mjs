// Waits and leases that take real time.
import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DeniedError, Limiter } from "sliding-window-client";

import { ioredis } from "../support/clients.mjs";
import { eventually, startServer } from "../support/servers.mjs";
import { file, impatient, newPrefix, server, timeoutMs } from "../support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const newLimiter = () => new Limiter(redis, { prefix: newPrefix(), timeoutMs });
const usedOf = async (limiter, limit) => (await limiter.info(limit))[0].used;
const timeOf = ({ limits }) => limits[0].nowMs;

test("waiters that wake late do not bunch past the limit", async () => {
  const [limiter, limit] = [newLimiter(), { key: "a", rule: "20/s" }];
  const wait = () => limiter.wait(limit, { maxWait: "2m" });
  await Promise.all(Array.from({ length: 20 }, wait));
  const waiters = Array.from({ length: 40 }, wait);
  await limiter.peek(limit);
  // The first twenty sleep through their turn, and wake together with the next twenty.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
  const decisions = await Promise.all(waiters);
  assert.ok(decisions.every(({ allowed }) => allowed));
  const starts = decisions.map(timeOf).sort((a, b) => a - b);
  assert.ok(
    starts.slice(20).every((start, index) => start - starts[index] > 500),
    `${starts}`,
  );
});

describe("wait", { concurrency: true }, () => {
  const limit = { key: "a", rule: "1/2s" };

  /** Fills the limit and has one caller wait. The calls of one limiter keep their order. */
  function queue(limiter, maxWait) {
    return [limiter.charge(limit), limiter.wait(limit, { maxWait })];
  }

  test("a ban holds those who were waiting, and those who come later", async () => {
    const limiter = newLimiter();
    const [first, early] = queue(limiter, "1m");
    await limiter.ban("a", "3s");
    const late = limiter.wait(limit, { maxWait: "1m" });
    for (const decision of [await early, await late]) {
      assert.ok(decision.allowed);
      assert.ok(timeOf(decision) >= timeOf(await first) + 3000);
    }
  });

  test("a ban that outlasts the wait is a denial, which gives the turn back", async () => {
    const limiter = newLimiter();
    const [, waiting] = queue(limiter, "1m");
    await limiter.ban("a", "1h");
    assert.equal((await waiting).allowed, false);
    assert.equal(await usedOf(limiter, limit), 0);
  });

  test("a turn stands if the server is out when it comes", async (t) => {
    const doomed = await startServer(t);
    const limiter = new Limiter(await ioredis.single(t, doomed.port), { ...impatient, timeoutMs });
    const [, waiting] = queue(limiter, "1m");
    await limiter.peek(limit);
    await doomed.stop();
    assert.ok((await waiting).allowed);
  });

  test("a waiter that the policy `closed` denies goes when the server is back", async (t) => {
    const doomed = await startServer(t);
    const options = { ...impatient, timeoutMs, onOutage: "closed" };
    const limiter = new Limiter(await ioredis.single(t, doomed.port), options);
    await doomed.stop();
    const waiting = limiter.wait(limit, { maxWait: "1m" });
    await eventually(() => assert.equal(limiter.stats.outages, 1));
    await startServer(t, { port: doomed.port });
    const { allowed, source } = await waiting;
    assert.deepEqual([allowed, source], [true, "redis"]);
  });
});

describe("lease", { concurrency: true }, () => {
  const slot = { key: "slot", rule: "1/6s" };

  test("outlives its window while the work runs", async () => {
    const limiter = newLimiter();
    await limiter.lease(slot, async ({ signal }) => {
      await sleep(6200);
      assert.equal(await limiter.allow(slot), false);
      assert.equal(signal.aborted, false);
    });
    assert.equal(await usedOf(limiter, slot), 0);
  });

  test("signals when another has its place, and does not release theirs", async () => {
    const [limiter, other] = [newLimiter(), { key: "slot", rule: "1/h" }];
    await limiter.lease(slot, async ({ signal, decision }) => {
      await limiter.charge(other, { force: true });
      await limiter.settle("slot", decision.limits[0].receipt, 0);
      await eventually(() => assert.ok(signal.reason instanceof DeniedError));
    });
    assert.equal(await usedOf(limiter, other), 1);
  });

  test("signals when an outage outlasts it, whatever the policy", async (t) => {
    const doomed = await startServer(t);
    const limiter = new Limiter(await ioredis.single(t, doomed.port), {
      ...impatient,
      timeoutMs,
      onOutage: "open",
    });
    const work = async ({ signal }) => {
      await Promise.all([once(signal, "abort"), doomed.stop()]);
      signal.throwIfAborted();
    };
    await assert.rejects(limiter.lease({ key: "slot", rule: "1/s" }, work), /not renewed in time/);
  });
});
