import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Cluster, Redis } from "ioredis";
import { createClient, createCluster } from "redis";

import * as withIoredis from "./ioredis.js";
import * as withNodeRedis from "./node-redis.js";

const host = "127.0.0.1";

async function freePort() {
  const listener = createServer().listen(0, host);
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Starts a server that stops with the test. `make test` sets the two variables. */
async function startServer(t, ...options) {
  const [port, cwd] = [await freePort(), await mkdtemp(`${tmpdir()}/sw-`)];
  const settings = ["--bind", host, "--port", port, "--loadmodule", process.env.SW_MODULE];
  const server = spawn(process.env.SW_SERVER, [...settings, ...options], { cwd, stdio: "ignore" });
  const admin = new Redis(port, host).on("error", () => {});
  t.after(async () => {
    admin.disconnect();
    server.kill("SIGKILL");
    await rm(cwd, { recursive: true, maxRetries: 3 });
  });
  await admin.ping();
  return { port, admin };
}

async function startCluster(t) {
  const nodes = [];
  for (const slots of [[0, 5000], [5001, 10000], [10001, 16383]]) {
    const bus = await freePort();
    const node = await startServer(t, "--cluster-enabled", "yes", "--cluster-port", bus);
    await node.admin.call("CLUSTER", "ADDSLOTSRANGE", ...slots);
    for (const { admin } of nodes) await admin.call("CLUSTER", "MEET", host, node.port, bus);
    nodes.push(node);
  }
  for (const { admin } of nodes) {
    while (!(await admin.cluster("INFO")).includes("cluster_state:ok")) await sleep(50);
  }
  return nodes;
}

/** Both clients take turns on keys that fall in every node's slots. */
async function check(ioredis, nodeRedis) {
  await nodeRedis.connect();
  try {
    for (const key of ["a", "b", "c"]) {
      const first = await withIoredis.acquire(ioredis, key, "1h", 2);
      const second = await withNodeRedis.acquire(nodeRedis, key, "1h", 2);
      assert.deepEqual(first, { allowed: true, remaining: 1, waitMs: 0 });
      assert.deepEqual(second, { allowed: true, remaining: 0, waitMs: 0 });
      for (const [example, client] of [[withIoredis, ioredis], [withNodeRedis, nodeRedis]]) {
        const { allowed, waitMs } = await example.acquire(client, key, "1h", 2);
        assert.ok(!allowed && waitMs > 3_000_000);
      }
    }
  } finally {
    ioredis.disconnect();
    nodeRedis.destroy();
  }
}

test("one server", { timeout: 60_000 }, async (t) => {
  const { port } = await startServer(t);
  await check(new Redis(port, host), createClient({ socket: { host, port } }));
});

test("a cluster", { timeout: 60_000 }, async (t) => {
  const nodes = await startCluster(t);
  const node = { host, port: nodes[0].port };
  await check(new Cluster([node]), createCluster({ rootNodes: [{ socket: node }] }));
  assert.deepEqual(await Promise.all(nodes.map(({ admin }) => admin.dbsize())), [1, 1, 1]);
  for (const { admin } of nodes) assert.doesNotMatch(await admin.info("errorstats"), /MOVED/);
});
