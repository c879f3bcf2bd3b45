import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { get, statuses } from "../support/apps.mjs";
import { ioredis } from "../support/clients.mjs";
import { frameworks } from "../support/frameworks.mjs";
import { newPrefix, server, timeoutMs } from "../support/shared.mjs";
import { startWorker } from "../support/workers.mjs";

const HOUR = 3_600_000;

for (const [name, { ours, start }] of Object.entries(frameworks)) {
  test(`${name}: three workers share one limit, and answer as on the stock store`, async (t) => {
    const settings = { name, port: server.port, limit: 20, windowMs: HOUR, options: { timeoutMs } };
    const workers = await Promise.all([1, 2, 3].map(() => startWorker(t, settings)));

    // Both stores run at once on one server, as in a rolling deploy.
    const burst = (store) =>
      Promise.all(Array.from({ length: 60 }, (_, index) => get(workers[index % 3][store])));
    const [ourReplies, stockReplies] = await Promise.all([burst("ours"), burst("stock")]);
    const summary = (replies) =>
      replies
        .map(({ status, headers: h }) => [status, h["x-ratelimit-remaining"], "retry-after" in h])
        .sort();
    assert.equal(ourReplies.filter(({ status }) => status === 200).length, 20);
    assert.deepEqual(summary(ourReplies), summary(stockReplies));

    const retryAfter = Number((await get(workers[0].ours)).headers["retry-after"]);
    assert.ok(retryAfter > 3500 && retryAfter <= 3600, `${retryAfter}`);
  });

  test(`${name}: a caller who waits for Retry-After is admitted`, async (t) => {
    const redis = await ioredis.single(t, server.port);
    const url = await start(t, ours(redis, { prefix: newPrefix(), timeoutMs }), 2, 900);
    let reply;
    do reply = await get(url);
    while (reply.status === 200);
    assert.equal(reply.status, 429);
    await sleep(reply.headers["retry-after"] * 1000);
    assert.equal((await get(url)).status, 200);
  });

  test(`${name}: a limit of 0 denies all, and a fraction counts as its whole part`, async (t) => {
    const redis = await ioredis.single(t, server.port);
    const app = (limit) => start(t, ours(redis, { prefix: newPrefix(), timeoutMs }), limit, HOUR);
    const closed = await get(await app(0));
    assert.equal(closed.status, 429);
    assert.ok(closed.headers["retry-after"] > 3500);
    assert.deepEqual(await statuses(await app(2.5), 3), [200, 200, 429]);
  });
}
