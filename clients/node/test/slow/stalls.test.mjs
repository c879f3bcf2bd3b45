// These take real time, and some block the event loop.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { Limiter, UnavailableError } from "sliding-window-client";

import { forms, ioredis } from "../support/clients.mjs";
import { becomes, each, limitersOn, reaches } from "../support/outages.mjs";
import { freePort, host, startCluster, startSentinel, startServer } from "../support/servers.mjs";
import { file, impatient, server } from "../support/shared.mjs";

const limit = { key: "a", rule: "1000000/h" };
const [node] = await startCluster(file);
const sentinel = await startSentinel(file, server);
const ports = {
  single: server.port,
  pool: server.port,
  sentinel: sentinel.port,
  cluster: node.port,
};

function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

test("a stall of three seconds does not ban a caller who stays under the limit", async (t) => {
  const stalled = await startServer(t);
  const limiters = await limitersOn(t, stalled.port, ["single", "pool"]);
  const strict = { key: "a", rule: "10/s", ban: "15m", after: 3 };
  stalled.freeze();
  await each(limiters, async (limiter) => {
    for (let call = 0; call < 15; call++, await sleep(200)) {
      await assert.rejects(limiter.charge(strict), UnavailableError);
    }
  });
  stalled.thaw();
  await each(limiters, (limiter) => becomes(() => limiter.allow(strict), true));
});

test("a blocked event loop starts no outage, even while connecting", async (t) => {
  const limiters = [];
  for (const [kind, port] of Object.entries(ports)) {
    for (const [name, open] of forms(kind)) {
      limiters.push({ name, limiter: new Limiter(await open(t, port), { timeoutMs: 2000 }) });
    }
  }
  for (const phase of ["connecting", "connected"]) {
    const calls = each(limiters, (limiter) => limiter.charge({ ...limit, key: phase }));
    await new Promise(setImmediate);
    block(2500);
    await calls;
  }
});

for (const [name, open] of forms("single")) {
  test(`${name}: a burst that outlasts the timeout starts no outage`, async (t) => {
    const limiter = new Limiter(await open(t, server.port), { timeoutMs: 1000 });
    await reaches(limiter, "a");
    const calls = [];
    for (let batch = 0; batch < 30; batch++, block(40)) {
      for (let call = 0; call < 1000; call++) calls.push(limiter.allow(limit));
    }
    assert.ok((await Promise.all(calls)).every(Boolean));
  });
}

test("a server that answers, but falls ever further behind, is out", async (t) => {
  const slow = createServer((socket) => {
    socket.on("error", () => {});
    socket.once("data", () => {
      const replies = setInterval(() => socket.write(":0\r\n"), 5);
      socket.on("close", () => clearInterval(replies));
    });
    t.after(() => socket.destroy());
  });
  await once(slow.listen(0, host), "listening");
  t.after(() => slow.close());
  const options = { protocol: 2, disableClientInfo: true, lazyConnect: true };
  const client = await ioredis.single.unconnected(t, slow.address().port, options);
  const limiter = new Limiter(client, impatient);
  const calls = await Promise.allSettled(
    Array.from({ length: 5000 }, () => limiter.ban("a", "1s")),
  );
  assert.equal(calls[0].status, "fulfilled");
  assert.ok(calls.at(-1).reason instanceof UnavailableError);
});

/** Runs a program that makes one call on each form, and gives who decided each. */
async function sourcesOfProgram(kind, port, { isConnected }) {
  const program = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { Limiter } from "sliding-window-client";
    import { forms } from "./test/support/clients.mjs";
    import { openScope } from "./test/support/servers.mjs";
    const scope = openScope();
    for (const [name, open] of forms("${kind}")) {
      if (!${isConnected} && !name.startsWith("ioredis")) continue;
      const client = await (${isConnected} ? open : open.unconnected)(scope, ${port});
      const limiter = new Limiter(client, { onOutage: "open", timeoutMs: 600_000 });
      console.log((await limiter.charge(${JSON.stringify(limit)})).source);
    }
    await sleep(50);
    await scope.close();`;
  const options = { cwd: new URL("../..", import.meta.url), timeout: 60_000 };
  const words = ["--input-type=module", "--eval", program];
  const { stdout } = await promisify(execFile)(process.execPath, words, options);
  return [...new Set(stdout.trim().split("\n"))];
}

describe("a process ends once it has closed its own clients", { concurrency: 3 }, () => {
  for (const [kind, port] of Object.entries(ports)) {
    test(kind, async () => {
      assert.deepEqual(await sourcesOfProgram(kind, port, { isConnected: true }), ["redis"]);
    });
    if (kind === "pool") continue;
    test(`${kind}, in an outage, where ioredis's timers would hold it`, async () => {
      const sources = await sourcesOfProgram(kind, await freePort(), { isConnected: false });
      assert.deepEqual(sources, ["assumed"]);
    });
  }
});

test("the limiter's connections close soon after the client's", async (t) => {
  const own = await startServer(t);
  const limiters = await limitersOn(t, own.port, ["single", "pool"]);
  for (const { client } of limiters) await (client.status ? client.quit() : client.destroy());
  await becomes(async () => /connected_clients:(\d+)/.exec(await own.admin.info())[1], "1");
});
