import assert from "node:assert/strict";
import { test } from "node:test";

import { Cluster } from "ioredis";
import { RESP_TYPES } from "redis";
import { Limiter, UnavailableError } from "sliding-window-client";

import { statuses } from "./support/apps.mjs";
import { ioredis, libraries, nodeRedis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { eventually, host, startCluster, startSentinel, startServer } from "./support/servers.mjs";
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
  // node-redis has had a key prefix since version 6.
  const options = name === "node-redis 5" ? {} : { keyPrefix: "app:" };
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
    for (const key of "abcdefgh") assert.ok(await limiter.allow({ key, rule: "1/h" }));
    await assertWentStraightToNodes();
    const apart = ["{a}", "{b}"].map((key) => ({ key, rule: "1/h" }));
    await assert.rejects(limiter.charge(apart), /CROSSSLOT/);
  });
}

for (const name of ["ioredis 5", "ioredis 6"]) {
  test(`${name}: calls made together share writes, in order with the application's`, async (t) => {
    const [client, prefix] = [await libraries[name].single(t, server.port), newPrefix()];
    const limiter = new Limiter(client, { prefix, timeoutMs });
    const allow = () => limiter.allow({ key: "a", rule: "100/h" });
    t.mock.timers.enable({ apis: ["setImmediate"] });

    const calls = [allow()];
    assert.equal(client.stream.writableLength, 0);
    calls.push(allow());
    assert.ok(client.stream.writableLength > 0);
    calls.push(...Array.from({ length: 99 }, allow), client.del(`${prefix}a`), allow());
    assert.deepEqual(await Promise.all(calls), [...Array(100).fill(true), false, 1, true]);

    const last = [allow(), allow()];
    await client.quit();
    assert.deepEqual(await Promise.all(last), [true, true]);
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
    [nodeRedis, { RESP: 3, commandOptions: { typeMapping } }],
  ]) {
    const client = await library.single(t, server.port, options);
    await exercise(client, [server], options.keyPrefix?.toString());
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
      urls.push(await start(t, ours(cluster, { prefix, timeoutMs }), 3, 3_600_000));
    }
    assert.deepEqual(await statuses(urls[0], 2), [200, 200]);
    assert.deepEqual(await statuses(urls[1], 2), [200, 429]);
    await assertWentStraightToNodes();
  });
}

test("the manual's ACL is enough", async (t) => {
  const grants = ["+sw.acquire", "+sw.macquire", "+sw.settle", "+sw.info", "+sw.ban", "+del"];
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

test("a replica answers reads, and is unavailable for charges", async (t) => {
  const primary = await startServer(t, { config: "repl-diskless-sync-delay 0\n" });
  const replica = await startServer(t, { config: `replicaof ${host} ${primary.port}\n` });
  const limit = { key: "a", rule: "5/h" };
  await new Limiter(primary.admin, { timeoutMs }).charge(limit);
  const reader = new Limiter(replica.admin, { timeoutMs });
  await eventually(async () => assert.equal((await reader.peek(limit)).remaining, 4));
  await assert.rejects(reader.charge(limit), UnavailableError);
});
