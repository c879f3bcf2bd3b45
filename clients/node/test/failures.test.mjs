import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Limiter, ModuleMissingError, UnavailableError } from "sliding-window-client";

import { expressApp, get, statuses } from "./support/apps.mjs";
import { ioredis, libraries } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { startProxy } from "./support/proxy.mjs";
import { eventually, startServer } from "./support/servers.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const HOUR = 3_600_000;
const limit = { key: "a", rule: "100/h" };
const plain = await startServer(file, { module: false });
const usedOf = async (limiter, key = "a") => (await limiter.info({ ...limit, key }))[0].used;

for (const [name, library] of Object.entries(libraries)) {
  // ioredis sends an unanswered call again. node-redis fails it.
  const resends = name.startsWith("ioredis");

  test(`${name}: a lost reply never charges or refunds twice`, async (t) => {
    const proxy = await startProxy(t, server);
    const client = await library.single(t, proxy.port);
    const limiter = new Limiter(client, { prefix: newPrefix(), timeoutMs });
    const lose = async (command, call) => {
      proxy.dropReplyTo(command);
      await (resends ? call() : assert.rejects(call(), UnavailableError));
      return [await usedOf(limiter, "a"), await usedOf(limiter, "b")];
    };
    const both = [limit, { ...limit, key: "b", cost: 10 }];
    assert.deepEqual(await lose("sw.macquire", () => limiter.charge(both)), [1, 10]);
    const forced = () => limiter.charge(both, { force: true });
    assert.deepEqual(await lose("sw.macquire", forced), [2, 20]);
    const spend = () => limiter.spend({ ...limit, cost: 40 }, ({ used }) => used(20));
    assert.deepEqual(await lose("sw.settle", spend), [22, 20]);
    assert.deepEqual(await lose("sw.settle", () => limiter.lease(limit, () => {})), [22, 20]);
    assert.equal(proxy.dropped, 4);
  });

  test(`${name}: a server without the module says so`, async (t) => {
    const limiter = new Limiter(await library.single(t, plain.port), { timeoutMs });
    await assert.rejects(limiter.charge(limit), ModuleMissingError);
    await assert.rejects(limiter.info(limit), /sliding-window module.*docs\/installing\.md/);
  });

  test(`${name}: an outage is an error, and calls made in it are not charged later`, async (t) => {
    const first = await startServer(t);
    const client = await library.single(t, first.port);
    const limiter = new Limiter(client, { timeoutMs: 100 });
    await first.stop();
    for (let call = 0; call < 5; call++)
      await assert.rejects(limiter.charge(limit), UnavailableError);
    await eventually(() => assert.rejects(limiter.charge(limit), /not connected/));

    await startServer(t, { port: first.port });
    await eventually(async () => assert.equal(await usedOf(limiter), 0));
    await eventually(async () => assert.ok(await limiter.allow(limit)));
  });
}

test("a charge that timed out is given back, unless it is forced or has the caller's ID", async (t) => {
  const frozen = await startServer(t);
  const client = await ioredis.single(t, frozen.port);
  const limiter = new Limiter(client, { timeoutMs: 50 });
  const { storage } = frameworks.Nest.ours(client, { prefix: "", timeoutMs: 50 });
  frozen.child.kill("SIGSTOP");
  await assert.rejects(limiter.charge({ ...limit, cost: 1 }), /no reply in 50 ms/);
  await assert.rejects(limiter.charge({ ...limit, cost: 2, id: "mine" }), UnavailableError);
  await assert.rejects(limiter.charge({ ...limit, cost: 4 }, { force: true }), UnavailableError);
  await assert.rejects(storage.increment("b", HOUR, 100, 0, "default"), UnavailableError);
  frozen.child.kill("SIGCONT");
  await eventually(async () => assert.equal(await usedOf(limiter), 6));
  await eventually(async () => assert.equal(await usedOf(limiter, "default#b"), 0));
});

test("each call has the whole timeout, whenever the calls before it began", async (t) => {
  const frozen = await startServer(t);
  const limiter = new Limiter(await ioredis.single(t, frozen.port), { timeoutMs: 200 });
  await eventually(() => limiter.peek(limit));
  frozen.child.kill("SIGSTOP");
  const call = async (delay) => {
    await sleep(delay);
    const started = performance.now();
    await assert.rejects(limiter.peek(limit), UnavailableError);
    assert.ok(performance.now() - started >= 200);
  };
  await Promise.all([50, 100, 100, 500].map(call));
});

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

  test(`${name}: an outage fails requests by default, or admits and logs them`, async (t) => {
    const doomed = await startServer(t);
    const redis = await ioredis.single(t, doomed.port);
    const lines = [];
    const log = (line) => lines.push(String(line));
    const [storeOptions, frameworkOptions] = {
      Express: [{}, { passOnStoreError: true, logger: { error: log, warn: log } }],
      Fastify: [{ log }, { skipOnError: true }],
      Nest: [{ log, onOutage: "open" }, {}],
    }[name];
    const openStore = { ...ours(redis, { timeoutMs: 50, ...storeOptions }), ...frameworkOptions };
    const open = await start(t, openStore, 1, HOUR);
    const closed = await start(t, ours(redis, { timeoutMs: 50 }), 1, HOUR);
    await doomed.stop();
    assert.deepEqual(await statuses(closed, 2), [500, 500]);
    assert.deepEqual(await statuses(open, 2), [200, 200]);
    assert.match(lines[0], /Redis is unavailable/);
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

test("Nest: failing open does not hide a missing module", async () => {
  const { storage } = frameworks.Nest.ours(plain.admin, { onOutage: "open", timeoutMs });
  await assert.rejects(storage.increment("a", HOUR, 5, 0, "default"), ModuleMissingError);
});
