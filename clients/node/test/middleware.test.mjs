import assert from "node:assert/strict";
import { test } from "node:test";

import connect from "connect";
import express from "express";
import { Limiter } from "sliding-window-client";
import { limitRequests } from "sliding-window-client/middleware";

import { get, serve, statuses } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { usedOn } from "./support/outages.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const limit = (options) =>
  limitRequests(redis, { prefix: newPrefix(), timeoutMs, onOutage: "open", ...options });
const answer = (request, response) => response.end(String(request.limitDecision?.remaining));
const start = (t, ...middlewares) =>
  serve(t, express().set("env", "test").set("trust proxy", true).use(middlewares, answer));

const PLANS = { free: { burst: "1/h" }, paid: { burst: "3/h" }, empty: {} };

for (const [name, framework] of Object.entries({ Express: express, Connect: connect })) {
  test(`${name}: a plan is chosen for each request, and usage survives a change`, async (t) => {
    const plan = async ({ headers }) => PLANS[headers.plan];
    const app = framework().use(limit({ plan, key: async ({ headers }) => headers.user }));
    const url = await serve(t, app.use(answer));
    assert.deepEqual(await statuses(url, 1, { user: "a", plan: "free" }), [200]);
    const denied = await get(url, { user: "a", plan: "free" });
    assert.deepEqual([denied.status, denied.body], [429, "Too Many Requests\n"]);
    assert.equal(denied.headers.ratelimit, `"burst";r=0;t=${denied.headers["retry-after"]}`);
    assert.equal((await get(url, { user: "a", plan: "paid" })).body, "1");
    assert.equal((await get(url, { plan: "paid" })).body, "2");
  });
}

test("a plan that is missing or empty, or a function that throws, admits nothing", async (t) => {
  const url = await start(t, limit({ plan: ({ headers }) => PLANS[headers.plan] }));
  for (const plan of ["unlisted", "empty", "constructor", "__proto__"]) {
    const { status, body } = await get(url, { plan });
    assert.equal(status, 500);
    assert.match(body, /`plan` must be/);
  }
  for (const thrown of [undefined, "route", new Error("no user")]) {
    const key = () => Promise.reject(thrown);
    assert.equal((await get(await start(t, limit({ plan: "5/m", key })))).status, 500);
  }
  assert.equal((await get(await start(t, limit({ plan: "5/m", key: () => ({}) })))).status, 500);
});

test("a key and its organisation take one round trip, and each has its own cost", async (t) => {
  const prefix = newPrefix();
  const plan = { user: "10/h", org: { rule: "10/h", key: ({ headers }) => headers.org } };
  const cost = ({ headers }) => ({ org: Number(headers.cost) });
  const url = await start(t, limit({ prefix, plan, cost, key: () => 7 }));
  await server.admin.config("RESETSTAT");
  assert.deepEqual(await statuses(url, 2, { org: "acme", cost: "6" }), [200, 429]);
  assert.match(await server.admin.info("commandstats"), /sw\.macquire:calls=2,/i);
  const used = (key) => usedOn(server, prefix + key, "10/h");
  assert.deepEqual([await used("{key:7}:user"), await used("{key:acme}:org")], [1, 6]);
});

test("exempt and onDenied, and the address that Express trusts", async (t) => {
  const onDenied = (_, response, { waitMs }) => response.json({ isLong: waitMs > 1000 });
  const url = await start(
    t,
    limit({ plan: "1/h", exempt: ({ path }) => path === "/up", onDenied }),
  );
  const from = (address) => get(url, { "x-forwarded-for": address });
  assert.equal((await from("192.0.2.1")).status, 200);
  assert.equal((await from("192.0.2.2")).status, 200);
  const { status, body, headers } = await from("::ffff:c000:201");
  assert.deepEqual([status, body, "retry-after" in headers], [429, '{"isLong":true}', true]);
  assert.deepEqual(await statuses(`${url}/up`, 2), [200, 200]);
});

test("a handler can refund its request, for as long as `receiptsFor`", async (t) => {
  for (const [receiptsFor, held] of [
    [undefined, 1],
    ["10s", null],
  ]) {
    const prefix = newPrefix();
    const limiter = new Limiter(redis, { prefix, timeoutMs });
    const refund = async ({ limitDecision }, response) => {
      const [{ key, receipt, nowMs }] = limitDecision.limits;
      response.json(await limiter.settle(key, receipt, 0, { at: nowMs + 60_000 }));
    };
    const url = await start(t, limit({ prefix, plan: "1/d", receiptsFor }), refund);
    assert.equal(JSON.parse((await get(url)).body), held);
  }
});

test("stacked middlewares list both limits, and cannot charge one key twice", async (t) => {
  const prefix = newPrefix();
  const named = (name) => limit({ prefix, plan: { [name]: "5/h" } });
  const { headers } = await get(await start(t, named("site"), named("login")));
  assert.equal(headers["ratelimit-policy"], '"site";q=5;w=3600, "login";q=5;w=3600');
  assert.match((await get(await start(t, named("site"), named("site")))).body, /two middlewares/);
});

test("a bad option is refused at once, and a bad rule by the check", async () => {
  for (const [options, message] of [
    [{}, /`plan` must be/],
    [{ plan: {} }, /`plan` must be/],
    [{ plan: ["5/m"] }, /`plan` must be/],
    [{ plan: { "a\r\nb": "5/m" } }, /printable ASCII/],
    [{ plan: { a: { rule: "5/m", id: "x" } } }, /'id' is not an option/],
    [{ plan: { a: "5/m" }, cost: { b: 2 } }, /'b' is not an option/],
    [{ plan: "5/m", key: "user" }, /`key` must be a function/],
    [{ plan: "5/m", onOutage: undefined }, /`onOutage`/],
    [{ rule: "5/m" }, /'rule' is not an option/],
  ]) {
    assert.throws(() => limit(options), message);
  }
  await assert.rejects(limit({ plan: { a: "5/m", b: "5/fortnight" } }).check(), /fortnight/);
  await limit({ plan: { rule: "5/month", fixed: true, tz: "Asia/Tokyo" }, prefix: "ok:" }).check();
  assert.deepEqual(await redis.keys("ok:*"), []);
});
