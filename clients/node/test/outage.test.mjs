// One server that stalls or dies, under every form of client that reaches one server.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Limiter, UnavailableError } from "sliding-window-client";

import { ioredis } from "./support/clients.mjs";
import { atOnce, becomes, each, limitersOn, reaches, usedOn } from "./support/outages.mjs";
import { eventually, startPair, startServer } from "./support/servers.mjs";
import { impatient, timeoutMs } from "./support/shared.mjs";

const limit = { key: "a", rule: "1000/h" };

async function start(t, options) {
  const server = await startServer(t);
  const limiters = await limitersOn(t, server.port, ["single", "pool"], options);
  const used = ({ prefix }, key = "a") => usedOn(server, prefix + key, limit.rule);
  return { server, limiters, used };
}

describe("outages", { concurrency: 4 }, () => {
  test("after one timeout calls fail at once, and are never sent", async (t) => {
    const { server, limiters, used } = await start(t);
    server.freeze();
    await each(limiters, async (limiter) => {
      await assert.rejects(limiter.charge(limit), /no reply in 100 ms/);
      for (let call = 0; call < 1000; call++) {
        await assert.rejects(atOnce(limiter.charge(limit, { force: true })), UnavailableError);
      }
      assert.equal(limiter.stats.kept, 1);
    });
    server.thaw();
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      assert.equal(await used(entry), 0);
    });
  });

  test("a stall gives back what failed, unless it was forced or had the caller's ID", async (t) => {
    const { server, limiters, used } = await start(t);
    const month = { key: "month", rule: "1000/month", fixed: true, cost: 800 };
    server.freeze();
    await each(limiters, (limiter) =>
      Promise.all(
        [
          limiter.charge({ ...limit, cost: 1 }),
          limiter.charge({ ...limit, cost: 2, id: "mine" }),
          limiter.charge({ ...limit, cost: 4 }, { force: true }),
          limiter.hold(month),
          limiter.lease({ ...limit, key: "slots" }, assert.fail),
        ].map((call) => assert.rejects(call, UnavailableError)),
      ),
    );
    server.thaw();
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      await becomes(() => Promise.all([used(entry), used(entry, "slots")]), [6, 0]);
      await becomes(async () => (await limiter.info(month))[0].used, 0);
    });
  });

  test("a charge that the policy admitted stays, and one that it denied is given back", async (t) => {
    const { server, limiters, used } = await start(t, { onOutage: "local", share: 0.005 });
    server.freeze();
    await each(limiters, async (limiter) => {
      const calls = Array.from({ length: 8 }, () => limiter.allow(limit));
      assert.equal((await Promise.all(calls)).filter(Boolean).length, 5);
    });
    server.thaw();
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      await becomes(() => used(entry), 5);
    });
  });

  test("paused writes are one outage, whose start and end reach the callback", async (t) => {
    const server = await startServer(t);
    const [events, lines] = [[], []];
    const limiter = new Limiter(await ioredis.single(t, server.port), {
      ...{ ...impatient, onOutage: "closed", log: (line) => lines.push(line) },
      onOutageChange: ({ server, ended, error }) => events.push([server, ended, error.name]),
    });
    await reaches(limiter, "a");
    events.length = lines.length = 0;
    const before = limiter.stats.outages;
    await server.admin.client("PAUSE", 600_000, "WRITE");
    for (let call = 0; call < 12; call++, await sleep(100)) {
      const { status, source } = await limiter.charge(limit);
      assert.deepEqual([status, source], [503, "assumed"]);
    }
    assert.equal(limiter.stats.outages, before + 1);
    await server.admin.client("UNPAUSE");
    const address = `127.0.0.1:${server.port}`;
    await becomes(
      () => events.slice(0, 2),
      [false, true].map((ended) => [address, ended, "UnavailableError"]),
    );
    assert.match(lines.join("\n"), /is out, and requests are denied.*no reply.*\n.*is back/);
    await reaches(limiter, "a");
    assert.equal(await usedOn(server, "a", limit.rule), 0);
  });

  test("work that ends in a stall keeps its result, and is settled later", async (t) => {
    const { server, limiters, used } = await start(t);
    const limits = [
      { ...limit, cost: 800 },
      { ...limit, key: "slots", lease: true },
    ];
    const holds = await each(limiters, (limiter) => eventually(() => limiter.hold(limits)));
    server.freeze();
    // The first settlement is sent and times out. The second is not sent at all.
    for (const units of [70, 30]) {
      for (const hold of holds) hold.used(units);
      await Promise.all(holds.map((hold) => hold.end()));
    }
    await each(limiters, async (limiter) => assert.ok((await limiter.flush()) >= 1));
    server.thaw();
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      assert.deepEqual([await used(entry), await used(entry, "slots")], [30, 0]);
    });
  });

  test("work that a policy admitted is recorded when a killed server is back", async (t) => {
    const { server, limiters, used } = await start(t, { onOutage: "local" });
    await server.stop();
    await each(limiters, async (limiter) => {
      const work = ({ used, decision }) => (used(600), decision.source);
      const requests = { ...limit, key: "requests" };
      assert.equal(await limiter.spend([{ ...limit, cost: 10 }, requests], work), "local");
      assert.equal((await limiter.charge({ ...limit, cost: 300 })).remaining, 100);
    });
    await startServer(t, { port: server.port });
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      assert.deepEqual([await used(entry), await used(entry, "requests")], [600, 1]);
    });
  });

  test("the caller's settlements are kept in an outage, and the latest counts", async (t) => {
    const { server, limiters, used } = await start(t, { onOutage: "open" });
    await each(limiters, (limiter) =>
      becomes(
        async () => (await limiter.charge({ ...limit, id: "old", cost: 500 })).source,
        "redis",
      ),
    );
    server.freeze();
    await each(limiters, async (limiter) => {
      for (const cost of [70, 30]) {
        await limiter.charge({ ...limit, id: "job", cost }, { settle: true });
      }
      assert.equal(await limiter.settle("a", "old", 5), null);
      assert.equal(limiter.stats.kept, 2);
    });
    server.thaw();
    await each(limiters, async (limiter, entry) => {
      await reaches(limiter, "a");
      assert.equal(await used(entry), 35);
    });
  });

  test("a full server refuses charges one by one, and gets the settlement later", async (t) => {
    const { server, limiters, used } = await start(t, { onOutage: "open", timeoutMs });
    const holds = await each(limiters, (limiter) => limiter.hold({ ...limit, cost: 5 }));
    await server.admin.config("SET", "maxmemory", 1);
    for (const hold of holds) hold.used(9);
    await Promise.all(holds.map((hold) => hold.end()));
    await each(limiters, async (limiter) => {
      assert.equal((await limiter.charge(limit)).source, "assumed");
      assert.equal((await limiter.peek(limit)).source, "redis");
      assert.deepEqual(limiter.stats, { outages: 0, kept: 1, dropped: 0 });
    });
    await server.admin.config("SET", "maxmemory", 0);
    await each(limiters, (_, entry) => becomes(() => used(entry), 9));
  });

  test("a server that is busy with a script is out, in any database", async (t) => {
    const server = await startServer(t, { config: "busy-reply-threshold 1\n" });
    const client = await ioredis.single(t, server.port, { db: 2 });
    const limiter = new Limiter(client, { ...impatient, onOutage: "open", timeoutMs });
    client.eval("while true do end", 0).catch(() => {});
    await eventually(() => assert.rejects(server.admin.ping(), /BUSY/));
    assert.equal((await limiter.charge(limit)).source, "assumed");
    await server.admin.script("KILL");
    await becomes(async () => (await limiter.charge(limit)).source, "redis");
    assert.equal(await client.exists("a"), 1);
  });

  test("a replica is out for charges, and answers reads", async (t) => {
    const { primary, replica } = await startPair(t);
    await new Limiter(primary.admin, { timeoutMs }).charge(limit);
    const reader = new Limiter(replica.admin, { ...impatient, timeoutMs });
    await assert.rejects(reader.charge(limit), /unavailable: READONLY/);
    await assert.rejects(atOnce(reader.charge(limit)), UnavailableError);
    await becomes(async () => (await reader.peek(limit)).remaining, 999);
  });

  test("a connection that the server closes is no outage", async (t) => {
    const { server, limiters } = await start(t, { timeoutMs });
    await server.admin.client("KILL", "TYPE", "normal");
    await each(limiters, async (limiter) => {
      assert.ok(await limiter.allow(limit));
      assert.equal(limiter.stats.outages, 0);
    });
  });
});
