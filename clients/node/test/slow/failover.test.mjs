// Every client is on its default settings.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Limiter, UnavailableError } from "sliding-window-client";

import { ioredis } from "../support/clients.mjs";
import { atOnce, becomes, each, limitersOn, reaches, usedOn } from "../support/outages.mjs";
import { startProxy } from "../support/proxy.mjs";
import {
  addReplica,
  eventually,
  host,
  startCluster,
  startPair,
  startSentinel,
  startServer,
} from "../support/servers.mjs";
import { impatient, timeoutMs } from "../support/shared.mjs";

const limit = { key: "{b}", rule: "1000/h" };

/** Breaks the primary while work is under way, and checks that the work is settled on its heir. */
async function failOver(limiters, { fault, promote, heir, meanwhile }) {
  const hold = (limiter) => eventually(() => limiter.hold({ ...limit, cost: 800 }));
  const holds = await each(limiters, hold);
  await each(limiters, (_, { prefix }) =>
    becomes(async () => (await heir.admin.keys(`${prefix}*`)).length, 1),
  );
  await fault();
  await each(limiters, async (limiter) => {
    await assert.rejects(limiter.charge(limit), UnavailableError);
    await assert.rejects(atOnce(limiter.charge(limit)), UnavailableError);
    await meanwhile?.(limiter);
  });
  for (const hold of holds) hold.used(70);
  await Promise.all(holds.map((hold) => hold.end()));

  await promote();
  await becomes(async () => (await heir.admin.role())[0], "master");
  await each(limiters, async (limiter, { prefix }) => {
    await reaches(limiter, limit.key);
    await becomes(() => usedOn(heir, prefix + limit.key, limit.rule), 70);
  });
}

describe("failover", { concurrency: 3 }, () => {
  for (const fault of ["freeze", "stop"]) {
    test(`Sentinel promotes the replica, after the primary's ${fault}`, async (t) => {
      const { primary, replica } = await startPair(t);
      const sentinel = await startSentinel(t, primary, "sentinel failover-timeout limits 5000\n");
      const ask = (...words) => sentinel.admin.call("SENTINEL", ...words);
      await eventually(async () => assert.match(String(await ask("REPLICAS", "limits")), /,ok,/));
      await failOver(await limitersOn(t, sentinel.port, ["sentinel"]), {
        fault: primary[fault],
        // Until now, a slow machine cannot start a failover.
        promote: () => ask("SET", "limits", "down-after-milliseconds", 2000),
        heir: replica,
      });
    });

    test(`a cluster's other nodes go on after one's ${fault}, and its replica takes over`, async (t) => {
      const nodes = await startCluster(t, "cluster-node-timeout 600000\n");
      const replica = await addReplica(t, nodes, "cluster-replica-validity-factor 0\n");
      await failOver(await limitersOn(t, nodes[0].port, ["cluster"]), {
        fault: nodes[0][fault],
        meanwhile: (limiter) => eventually(() => limiter.charge({ ...limit, key: "{a}" })),
        // An election takes the whole cluster down for a moment. A takeover does not.
        promote: {
          freeze: () => replica.admin.cluster("FAILOVER", "TAKEOVER"),
          stop: () =>
            Promise.all(
              [...nodes.slice(1), replica].map(({ admin }) =>
                admin.config("SET", "cluster-node-timeout", 2000),
              ),
            ),
        }[fault],
        heir: replica,
      });
    });
  }

  test("FAILOVER behind one address needs no outage", async (t) => {
    const { primary, replica } = await startPair(t);
    const proxy = await startProxy(t, primary);
    const limiters = await limitersOn(t, proxy.port, ["single", "pool"], { timeoutMs });
    await primary.admin.call("FAILOVER");
    await eventually(async () => assert.match(await primary.admin.info(), /link_status:up/));
    proxy.server = replica;
    await each(limiters, async (limiter, { prefix }) => {
      assert.ok(await limiter.allow(limit));
      assert.equal(await usedOn(replica, prefix + limit.key, limit.rule), 1);
      assert.equal(limiter.stats.outages, 0);
    });
  });

  test("ioredis gets past sentinels that are frozen", async (t) => {
    const primary = await startServer(t);
    const sentinels = await Promise.all([1, 2, 3].map(() => startSentinel(t, primary)));
    for (const sentinel of sentinels.slice(0, 2)) sentinel.freeze();
    const options = { sentinels: sentinels.map(({ port }) => ({ host, port })) };
    const client = await ioredis.sentinel.unconnected(t, 0, options);
    await reaches(new Limiter(client, impatient), "a");
  });

  test("a slot that migrates is followed, with no outage", async (t) => {
    const [from, to] = await startCluster(t);
    const limiters = await limitersOn(t, from.port, ["cluster"], { timeoutMs, onOutage: "open" });
    const slot = await from.admin.cluster("KEYSLOT", "{b}");
    const remaining = (key) =>
      each(limiters, async (limiter) => (await limiter.charge({ ...limit, key })).remaining);
    const all = (value) => limiters.map(() => value);
    assert.deepEqual(await remaining("{b}old"), all(999));

    await to.admin.cluster("SETSLOT", slot, "IMPORTING", from.id);
    await from.admin.cluster("SETSLOT", slot, "MIGRATING", to.id);
    assert.deepEqual(await remaining("{b}old"), all(998));
    await remaining("{b}new");
    assert.deepEqual(await remaining("{b}new"), all(998));
    await each(limiters, async (limiter) => {
      const split = ["{b}old", "{b}new"].map((key) => ({ ...limit, key }));
      assert.equal((await limiter.charge(split)).source, "assumed");
    });

    const keys = await from.admin.cluster("GETKEYSINSLOT", slot, 100);
    await from.admin.migrate(host, to.port, "", 0, 60_000, "KEYS", ...keys);
    for (const { admin } of [to, from]) await admin.cluster("SETSLOT", slot, "NODE", to.id);
    assert.deepEqual(await remaining("{b}old"), all(997));
    await each(limiters, (limiter) => assert.equal(limiter.stats.outages, 0));
  });
});
