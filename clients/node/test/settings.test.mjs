// A wrong setting is an error that names its cause, even under a policy that admits everything.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Limiter, ModuleMissingError, UnavailableError } from "sliding-window-client";
import { limitRequests } from "sliding-window-client/middleware";

import { forms, ioredis, nodeRedis } from "./support/clients.mjs";
import { frameworks } from "./support/frameworks.mjs";
import { becomes } from "./support/outages.mjs";
import { startServer } from "./support/servers.mjs";
import { file, newPrefix, server, timeoutMs } from "./support/shared.mjs";

const open = { onOutage: "open", timeoutMs };
const limit = { key: "a", rule: "5/h" };
const plain = await startServer(file, { module: false });

describe("wrong settings", { concurrency: true }, () => {
  for (const [name, form] of forms("single", "pool")) {
    test(`${name}: a missing module`, async (t) => {
      const limiter = new Limiter(await form(t, plain.port), open);
      await assert.rejects(limiter.check(), ModuleMissingError);
      await assert.rejects(limiter.charge(limit), /sliding-window module.*docs\/installing\.md/);
    });

    test(`${name}: a wrong password, until the server accepts it`, async (t) => {
      const login = { username: newPrefix(), password: "secret" };
      const limiter = new Limiter(await form.unconnected(t, server.port, { login }), open);
      await assert.rejects(limiter.check(), /WRONGPASS/);
      await assert.rejects(limiter.charge(limit), (error) => !(error instanceof UnavailableError));
      assert.equal(limiter.stats.outages, 0);
      await server.admin.acl("SETUSER", login.username, "on", ">secret", "~*", "+@all");
      await becomes(async () => (await limiter.peek(limit)).source, "redis");
    });
  }

  test("a database that does not exist, and a client that is not connected", async (t) => {
    const far = await ioredis.single.unconnected(t, server.port, { db: 99 });
    await assert.rejects(new Limiter(far, open).check(), /DB index/);
    const pool = await nodeRedis.pool(t, server.port);
    pool.destroy();
    await assert.rejects(new Limiter(pool, open).check(), /await its `connect\(\)`/);
  });

  for (const [name, form] of forms("cluster")) {
    test(`${name}: a cluster client on a single server`, async (t) => {
      const limiter = new Limiter(await form.unconnected(t, server.port), open);
      await assert.rejects(limiter.check(), /cluster support disabled/);
    });
  }

  test("a missing module stops Nest's start-up, and fails the middleware's check", async (t) => {
    const { ours, start } = frameworks.Nest;
    await assert.rejects(start(t, ours(plain.admin, open), 5, 1000), ModuleMissingError);
    const middleware = limitRequests(plain.admin, { ...open, plan: () => "5/m" });
    await assert.rejects(middleware.check(), ModuleMissingError);
  });
});
