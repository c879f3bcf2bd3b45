import assert from "node:assert/strict";
import { Socket } from "node:net";
import { test } from "node:test";

import express from "express";
import { Cluster } from "ioredis";
import { RESP_TYPES } from "redis";
import { Limiter } from "sliding-window-client";
import { limitRequests } from "sliding-window-client/middleware";

import { get, serve, statuses } from "./support/apps.mjs";
import { forms, hasKeyPrefix, ioredis, libraries, nodeRedis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { startProxy } from "./support/proxy.mjs";
import { host, startCluster, startSentinel } from "./support/servers.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const nodes = await startCluster(file);
const sentinel = await startSentinel(file, server);

/** Makes every kind of call, on keys that fall in every node's slots. */
async function exercise(client, servers, keyPrefix = "") {
  const prefix = newPrefix();
  const limiter = new Limiter(client, { prefix, timeoutMs });
  const stored = async () =>
    (await Promise.all(servers.map(({ admin }) => admin.keys(`*${prefix}*`)))).flat().sort();

  for (const tag of ["{a}", "{b}", "{c}"]) {
    const limits = [1, 2].map((n) => ({ key: tag + n, rule: "10/h", cost: 6 }));
    await limiter.spend(limits, ({ used }) => used(5));
    const denied = await limiter.charge(limits);
    assert.deepEqual([denied.allowed, denied.remaining], [false, 5]);
    assert.equal(await limiter.ban(`${tag}1`, "1h"), 0);
    const [{ used, store, bannedMs }] = await limiter.info(limits[0]);
    assert.deepEqual([used, store, bannedMs > 0], [5, "packed", true]);
    await limiter.reset(limits[1].key);
  }
  const expected = ["{a}1", "{b}1", "{c}1"].map((key) => keyPrefix + prefix + key);
  assert.deepEqual(await stored(), expected);
  const top = await limiter.top(100);
  for (const key of expected)
    assert.ok(
      top.some((row) => row.key === key && row.denials >= 1),
      key,
    );
}

async function assertWentStraightToNodes() {
  for (const { admin } of nodes) {
    assert.doesNotMatch(await admin.info("errorstats"), /MOVED/);
    assert.doesNotMatch(await admin.info("commandstats"), /getkeys/);
  }
}

for (const [name, library] of Object.entries(libraries)) {
  const options = hasKeyPrefix(library) ? { keyPrefix: "app:" } : {};
  const ports = { single: server.port, pool: server.port, sentinel: sentinel.port };

  for (const kind of Object.keys(ports).filter((kind) => kind in library)) {
    test(`${name}, ${kind}`, async (t) => {
      await exercise(await library[kind](t, ports[kind], options), [server], options.keyPrefix);
    });
  }

  test(`${name}, cluster`, async (t) => {
    const cluster = await library.cluster(t, nodes[0].port, options);
    await exercise(cluster, nodes, options.keyPrefix);
    // Without a hash tag, the slot depends on both prefixes.
    const limiter = new Limiter(cluster, { prefix: newPrefix(), timeoutMs });
    for (const key of [..."abcdefgh", "é", "{}{a}", "}a{", "{{b}}", "{é}x"])
      assert.ok(await limiter.allow({ key, rule: "1/h" }));
    await assertWentStraightToNodes();
    const apart = ["{a}", "{b}"].map((key) => ({ key, rule: "1/h" }));
    await assert.rejects(limiter.charge(apart), /CROSSSLOT/);
  });
}

test("ioredis: calls made together share writes, in order, under fake timers too", async (t) => {
  const client = await ioredis.single(t, server.port);
  const limiter = new Limiter(client, { prefix: newPrefix(), timeoutMs });
  const allow = () => limiter.allow({ key: "a", rule: "100/h" });
  await allow();
  t.mock.timers.enable({ apis: ["setImmediate"] });
  const writes = t.mock.method(Socket.prototype, "_writeGeneric");
  const calls = [...Array.from({ length: 100 }, allow), limiter.reset("a"), allow()];
  assert.deepEqual(await Promise.all(calls), [...Array(99).fill(true), false, true, true]);
  assert.ok(writes.mock.callCount() < 25, `${writes.mock.callCount()}`);

  const last = [allow(), allow()];
  await client.quit();
  assert.deepEqual(await Promise.all(last), [true, true]);
});

for (const [name, open] of forms("single", "pool")) {
  test(`${name}: the application's blocked commands do not hold up a limiter`, async (t) => {
    const client = await open(
      t,
      server.port,
      name.endsWith("pool") ? { pool: { maximum: 1 } } : {},
    );
    const prefix = newPrefix();
    const limiter = new Limiter(client, { prefix, onOutage: "open", timeoutMs: 4000 });
    const blocked = (client.blpop ?? client.blPop).call(client, `${prefix}queue`, 0);
    const allow = () => limiter.allow({ key: "a", rule: "1/h" });
    assert.deepEqual([await allow(), await allow()], [true, false]);
    await server.admin.rpush(`${prefix}queue`, "job");
    await blocked;
  });
}

for (const [name, open] of forms("single")) {
  test(`${name}: the limiter uses the database that the client has selected`, async (t) => {
    const [client, key] = [await open(t, server.port), newPrefix()];
    await client.select(3);
    await new Limiter(client, { timeoutMs }).charge({ key, rule: "1/h" });
    assert.equal(await client.exists(key), 1);
  });
}

for (const [name, open] of forms("cluster")) {
  test(`${name}: a node's address is mapped as the client maps it`, async (t) => {
    const proxy = await startProxy(t, nodes[2]);
    const map = { [`${host}:${nodes[2].port}`]: { host, port: proxy.port } };
    const client = await open(t, nodes[0].port, { natMap: map, nodeAddressMap: map });
    proxy.dropReplyTo("sw.macquire");
    await new Limiter(client, { timeoutMs }).charge({ key: `{a}${name}`, rule: "1/h" });
    assert.equal(proxy.dropped, 1);
  });

  test(`${name}: a plan over several slots is charged whole or not at all`, async (t) => {
    const [client, prefix] = [await open(t, nodes[0].port), newPrefix()];
    const plan = {
      user: "5/h",
      org: { rule: "2/h", key: "acme" },
      region: { rule: "2/d", key: "west" },
      daily: "50/d",
    };
    const limit = limitRequests(client, {
      prefix,
      plan,
      key: () => 7,
      onOutage: "open",
      timeoutMs,
    });
    const url = await serve(
      t,
      express().use(limit, (_, response) => response.end()),
    );
    assert.deepEqual(await statuses(url, 2), [200, 200]);
    const { status, headers } = await get(url);
    assert.equal(status, 429);
    assert.match(headers.ratelimit, /^"org";r=0;t=\d+, "region";r=0;t=\d+$/);
    assert.ok(headers["retry-after"] > 80_000);
    const limiter = new Limiter(client, { prefix, timeoutMs });
    for (const key of ["{key:7}:user", "{key:7}:daily", "{key:west}:region"]) {
      assert.equal((await limiter.info(key))[0].used, 2);
    }
  });
}

test("top covers a cluster that has not connected yet", async (t) => {
  const cluster = new Cluster([{ host, port: nodes[0].port }], { lazyConnect: true });
  t.after(() => cluster.disconnect());
  const keys = ["{a}top", "{b}top", "{c}top"];
  const limiter = new Limiter(await ioredis.cluster(t, nodes[0].port), { timeoutMs });
  for (let denial = 0; denial < 20; denial++) {
    for (const key of keys) await limiter.charge({ key, rule: "0/h" });
  }
  const top = await new Limiter(cluster, { timeoutMs }).top(3);
  assert.deepEqual(top.map(({ key }) => key).sort(), keys);
});

test("a client's settings do not change the answers", async (t) => {
  const typeMapping = {
    [RESP_TYPES.NUMBER]: String,
    [RESP_TYPES.BLOB_STRING]: Buffer,
    [RESP_TYPES.MAP]: Map,
  };
  for (const [library, options] of [
    [ioredis, { protocol: 2, stringNumbers: true, enableAutoPipelining: true }],
    [ioredis, { replyMapping: "resp3", lazyConnect: true }],
    [nodeRedis, { RESP: 2, keyPrefix: Buffer.from("bytes:") }],
    [nodeRedis, { url: `redis://${host}:${server.port}/0`, socket: undefined }],
    [nodeRedis, { RESP: 3, commandOptions: { typeMapping } }],
  ]) {
    const client = await library.single(t, server.port, options);
    await exercise(client, [server], hasKeyPrefix(library) ? options.keyPrefix?.toString() : "");
  }
  const options = { enableAutoPipelining: true, redisOptions: { keyPrefix: "app:" } };
  await exercise(await ioredis.cluster(t, nodes[0].port, options), nodes, "app:");
  await assertWentStraightToNodes();
});

for (const [name, { ours, start }] of Object.entries(frameworks)) {
  test(`${name}: both clients share a limit on a cluster, with a key prefix`, async (t) => {
    const [prefix, urls] = [newPrefix(), []];
    for (const library of [ioredis, nodeRedis]) {
      const cluster = await library.cluster(t, nodes[0].port, { keyPrefix: "app:" });
      const options = { prefix: hasKeyPrefix(library) ? prefix : `app:${prefix}`, timeoutMs };
      urls.push(await start(t, ours(cluster, options), 3, 3_600_000));
    }
    assert.deepEqual(await statuses(urls[0], 2), [200, 200]);
    assert.deepEqual(await statuses(urls[1], 2), [200, 429]);
    await assertWentStraightToNodes();
  });
}

test("the manual's ACL is enough", async (t) => {
  const grants = ["+sw.acquire", "+sw.macquire", "+sw.settle", "+sw.info", "+sw.ban", "+sw.reset"];
  await server.admin.acl("SETUSER", "app", "on", ">secret", "~acl:*", "+@connection", ...grants);
  const client = await nodeRedis.single(t, server.port, { username: "app", password: "secret" });
  const limiter = new Limiter(client, { prefix: "acl:", timeoutMs });
  const limits = ["a", "b"].map((key) => ({ key, rule: "5/h", cost: 2 }));
  await limiter.spend(limits, ({ used }) => used(1));
  await limiter.ban("a", "1m");
  await limiter.reset("a");
  const { storage } = frameworks.Nest.ours(client, { prefix: "acl:", timeoutMs });
  assert.equal((await storage.increment("c", 60_000, 5, 0, "default")).totalHits, 1);
  await assert.rejects(new Limiter(client, { timeoutMs }).charge(limits), /NOPERM/);
  await assert.rejects(limiter.top(), /NOPERM/);
});
