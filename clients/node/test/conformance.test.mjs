// The cases that the Python and Rust clients run too.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import express from "express";
import { Limiter } from "sliding-window-client";
import { limitRequests } from "sliding-window-client/middleware";

import { get, serve } from "./support/apps.mjs";
import { ioredis, nodeRedis } from "./support/clients.mjs";
import { usedOn } from "./support/outages.mjs";
import { freePort, startServer } from "./support/servers.mjs";
import { timeoutMs } from "./support/shared.mjs";

const cases = JSON.parse(readFileSync(new URL("../../conformance/cases.json", import.meta.url)));

async function start(t, library, { fault, policy, share }) {
  const server = fault ? undefined : await startServer(t);
  const client = await (server
    ? library.single(t, server.port)
    : library.single.unconnected(t, await freePort()));
  return { server, client, options: { onOutage: policy, share, timeoutMs, log: () => {} } };
}

for (const [name, library] of Object.entries({ ioredis, "node-redis": nodeRedis })) {
  for (const example of cases.calls) {
    test(`${name}: ${example.name}`, async (t) => {
      const { server, client, options } = await start(t, library, example);
      const limiter = new Limiter(client, options);
      for (const { call, words, limits, at, expect } of example.steps) {
        if (call === "command") {
          await server.admin.call(...words);
          continue;
        }
        const decision = await {
          acquire: () => limiter.charge(limits, { at }),
          peek: () => limiter.peek(limits[0], { at }),
        }[call]();
        const { allowed, source, remaining, waitMs } = decision;
        const seen = { allowed, source, remaining, wait_ms: waitMs === Infinity ? null : waitMs };
        assert.deepEqual({ ...seen, headers: decision.headers() }, { remaining, ...expect });
      }
    });
  }
}

for (const example of cases.plans) {
  test(`plan: ${example.name}`, async (t) => {
    const { server, client, options } = await start(t, ioredis, example);
    const named = example.plan.map(({ name, ...rule }) => [name, rule]);
    const plan = named[0][0] ? Object.fromEntries(named) : named[0][1];
    let sent;
    const setPeer = (request, _, next) => {
      Object.defineProperty(request.socket, "remoteAddress", {
        value: sent.address ?? undefined,
        configurable: true,
      });
      next();
    };
    const onOutage = options.onOutage ?? "closed";
    const limit = limitRequests(client, { ...options, onOutage, plan, key: () => sent.key });
    const url = await serve(
      t,
      express().use(setPeer, limit, (_, response) => response.end()),
    );
    for (sent of example.requests) {
      const { status, headers } = await get(url);
      assert.deepEqual([status, headers["ratelimit-policy"]], [sent.status, example.policy_header]);
    }
    if (!server) return;
    const keys = example.keys.map(({ key }) => key);
    assert.deepEqual((await server.admin.keys("*")).sort(), keys.sort());
    for (const { key, rule, used } of example.keys) {
      assert.equal(await usedOn(server, key, rule), used, key);
    }
    const names = (await server.admin.info("sw")).match(/(?<=^sw_limit_).*?(?=:)/gm) ?? [];
    assert.deepEqual(names.sort(), example.names);
  });
}

for (const example of cases.holds) {
  test(`hold: ${example.name}`, async (t) => {
    const { server, client, options } = await start(t, nodeRedis, example);
    const limits = example.limits.map((each) => ({ ...each, report: undefined, used: undefined }));
    const hold = await new Limiter(client, options).hold(limits);
    if (example.meanwhile) await server.admin.call(...example.meanwhile);
    for (const { name, report } of example.limits) {
      if (report !== undefined) hold.used({ [name]: report });
    }
    await hold.end();
    for (const { key, rule, used } of example.limits) {
      assert.equal(await usedOn(server, key, rule), used, key);
    }
  });
}
