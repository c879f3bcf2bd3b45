// The calls that wrap a piece of work: wait, spend and lease.
import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DeniedError, Limiter } from "sliding-window-client";

import { ioredis } from "./support/clients.mjs";
import { eventually, startServer } from "./support/servers.mjs";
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
    await assert.rejects(limiter.spend({ ...tokens, cost: 0 }, neverRuns), /`cost`/);
    await assert.rejects(limiter.spend({ ...tokens, cost: undefined }, neverRuns), /`cost`/);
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

describe("lease", { concurrency: true }, () => {
  const slot = { key: "slot", rule: "1/6s" };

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

  test("signals when an outage outlasts it", async (t) => {
    const doomed = await startServer(t);
    const limiter = new Limiter(await ioredis.single(t, doomed.port));
    const work = async ({ signal }) => {
      await Promise.all([once(signal, "abort"), doomed.stop()]);
      signal.throwIfAborted();
    };
    await assert.rejects(limiter.lease({ key: "slot", rule: "1/s" }, work), /not renewed in time/);
  });
});
