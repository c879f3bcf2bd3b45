// Wrong settings under Sentinel and in a cluster, where the clients retry them without end.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Limiter } from "sliding-window-client";

import { forms } from "../support/clients.mjs";
import { reaches } from "../support/outages.mjs";
import { startCluster, startSentinel, startServer } from "../support/servers.mjs";
import { file, newPrefix, server, timeoutMs } from "../support/shared.mjs";

const GRANTS = "+sw.acquire +sw.macquire +sw.settle +sw.info +@connection +info +cluster|info";
const nodes = await startCluster(
  file,
  `user app on >secret ~* ${GRANTS} +cluster|slots\nuser blind on >secret ~* ${GRANTS}\n`,
);
const sentinel = await startSentinel(file, server);
const locked = await startSentinel(file, server, "requirepass secret\n");
const bare = await startSentinel(file, await startServer(file, { module: false }));

async function refused(t, form, port, options, cause) {
  const client = await form.unconnected(t, port, options);
  const limiter = new Limiter(client, { onOutage: "open", timeoutMs });
  await assert.rejects(limiter.check(), cause);
  await assert.rejects(limiter.charge({ key: "{a}", rule: "5/h" }), cause);
  assert.equal(limiter.stats.outages, 0);
  return limiter;
}

const wrong = { login: { username: "app", password: "wrong" } };

describe("wrong settings", { concurrency: 4 }, () => {
  for (const [name, form] of forms("cluster")) {
    const { port } = nodes[0];
    test(`${name}: a wrong password`, (t) => refused(t, form, port, wrong, /WRONGPASS/));

    test(`${name}: a user who may not list the slots`, (t) =>
      refused(
        t,
        form,
        port,
        { login: { username: "blind", password: "secret" } },
        /NOPERM.*slots/,
      ));

    test(`${name}: the manual's ACL is enough`, async (t) => {
      const client = await form(t, port, { login: { username: "app", password: "secret" } });
      const limiter = new Limiter(client, { timeoutMs });
      await limiter.spend({ key: name, rule: "5/h", cost: 2 }, ({ used }) => used(1));
      assert.equal((await limiter.info(name))[0].used, 1);
    });
  }

  for (const [name, form] of forms("single", "pool")) {
    test(`${name}: on a cluster`, async (t) => {
      const limiter = new Limiter(await form(t, nodes[0].port), { onOutage: "open", timeoutMs });
      await assert.rejects(limiter.charge({ key: "{a}", rule: "5/h" }), /use a cluster client/);
    });
  }

  for (const [name, form] of forms("sentinel")) {
    test(`${name}: a wrong password for the primary, until it is accepted`, async (t) => {
      const login = { username: newPrefix(), password: "secret" };
      // Without this, node-redis 5 tells nobody, and its `connect` never returns.
      const passthroughClientErrorEvents = !name.startsWith("node-redis 6");
      const options = { login, passthroughClientErrorEvents };
      const limiter = await refused(t, form, sentinel.port, options, /WRONGPASS/);
      await server.admin.acl("SETUSER", login.username, "on", ">secret", "~*", "&*", "+@all");
      await reaches(limiter, "a");
    });

    test(`${name}: a wrong password for the sentinel`, (t) => {
      const options = { sentinelPassword: "wrong", sentinelClientOptions: { password: "wrong" } };
      return refused(t, form, locked.port, options, /WRONGPASS|NOAUTH/);
    });

    test(`${name}: no password for the sentinel`, (t) =>
      refused(t, form, locked.port, {}, /NOAUTH/));

    test(`${name}: a wrong name`, (t) =>
      refused(t, form, sentinel.port, { name: "other" }, /named "other"|No such master/));

    test(`${name}: a server that is no sentinel`, (t) =>
      refused(t, form, server.port, {}, /unknown command .sentinel/i));

    test(`${name}: a missing module`, (t) => refused(t, form, bare.port, {}, /does not have the/));
  }
});
