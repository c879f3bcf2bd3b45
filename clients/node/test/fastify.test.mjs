import assert from "node:assert/strict";
import { test } from "node:test";

import { slidingWindowStore } from "sliding-window-client/fastify";

import { fastifyApp, get, statuses } from "./support/apps.mjs";
import { ioredis } from "./support/clients.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const redis = await ioredis.single(file, server.port);
const ok = async () => "ok";

function start(t, options, addRoutes) {
  const store = slidingWindowStore(redis, { prefix: newPrefix(), timeoutMs });
  return fastifyApp(t, { store, timeWindow: "1 hour", ...options }, addRoutes);
}

for (const [ban, expected] of [
  [0, [200, 200, 403, 403, 403, 403]],
  [2, [200, 200, 429, 429, 403, 403]],
]) {
  test(`ban: ${ban} answers as on the stock store`, async (t) => {
    const stock = await fastifyApp(t, { redis, nameSpace: newPrefix(), max: 2, ban });
    assert.deepEqual(await statuses(stock, 6), expected);
    assert.deepEqual(await statuses(await start(t, { max: 2, ban }), 6), expected);
  });
}

test("a route with its own settings has its own count", async (t) => {
  const url = await start(t, { max: 3 }, (app) => {
    app.get("/a", { config: { rateLimit: { max: 1 } } }, ok);
    app.get("/b", { config: { rateLimit: { max: 1 } } }, ok);
    app.get("/shared", ok);
  });
  assert.deepEqual(await statuses(`${url}/a`, 2), [200, 429]);
  assert.deepEqual(await statuses(`${url}/b`, 2), [200, 429]);
  assert.deepEqual(await statuses(`${url}/shared`, 2), [200, 200]);
  assert.deepEqual(await statuses(url, 2), [200, 429]);
});

test("routes with one groupId share a count", async (t) => {
  const url = await start(t, {}, (app) => {
    for (const [path, groupId] of Object.entries({ "/a": "otp", "/b": "otp", "/c": "other" })) {
      app.get(path, { config: { rateLimit: { max: 2, groupId } } }, ok);
    }
  });
  assert.deepEqual(await statuses(`${url}/a`, 2), [200, 200]);
  assert.deepEqual(await statuses(`${url}/b`, 2), [429, 429]);
  assert.deepEqual(await statuses(`${url}/c`, 1), [200]);
});

test("max, timeWindow and the key may be functions of the request", async (t) => {
  const url = await start(t, {
    keyGenerator: (request) => Number(request.headers.user),
    max: async (_, key) => key,
    timeWindow: (_, key) => key * 3_600_000,
  });
  assert.deepEqual(await statuses(url, 2, { user: "1" }), [200, 429]);
  assert.deepEqual(await statuses(url, 3, { user: "2" }), [200, 200, 429]);
  assert.ok((await get(url, { user: "2" })).headers["retry-after"] > 7000);
  assert.match((await get(url, { user: "nobody" })).body, /`max` must be/);
});

test("createRateLimit charges and peeks, and refuses a refund", async (t) => {
  const url = await start(t, { global: false }, (app) => {
    const checks = { login: app.createRateLimit({ max: 2 }), api: app.createRateLimit({ max: 9 }) };
    app.get("/:check", async (request) => {
      const { mode } = request.query;
      const options = { increment: mode !== "peek", refund: mode === "refund" };
      const { remaining, isExceeded } = await checks[request.params.check](request, options);
      return `${remaining} ${isExceeded}`;
    });
  });
  const body = async (path) => (await get(url + path)).body;
  assert.equal(await body("/api"), "8 false");
  assert.equal(await body("/login?mode=peek"), "2 false");
  assert.equal(await body("/login"), "1 false");
  assert.equal(await body("/login"), "0 false");
  assert.equal(await body("/login?mode=peek"), "0 true");
  assert.match(await body("/login?mode=refund"), /refund: true/);
  assert.equal(await body("/login"), "0 true");
});

test("an option that cannot be honoured stops the start-up", async (t) => {
  for (const options of [
    { continueExceeding: true },
    { exponentialBackoff: true },
    { timeWindow: 0 },
  ]) {
    const message = new RegExp(`\`${Object.keys(options)[0]}\``);
    await assert.rejects(start(t, options), message);
    const addRoute = (app) => app.get("/a", { config: { rateLimit: options } }, ok);
    await assert.rejects(start(t, {}, addRoute), message);
  }
  await assert.rejects(start(t, { timeWindow: "soon" }), /`timeWindow`/);
});
