import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import { Redis } from "ioredis";

export const host = "127.0.0.1";

// Each function here takes a `scope`: a test, or anything else with an `after` for its cleanup.

/** Repeats a check until it passes, so that no test depends on the machine's speed. */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await sleep(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function freePort() {
  const listener = createServer().listen(0, host);
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

export async function startServer(scope, options = {}) {
  const { SW_SERVER, SW_MODULE } = process.env;
  assert.ok(
    SW_SERVER && SW_MODULE,
    "Set SW_SERVER to a server program and SW_MODULE to the module.",
  );
  const { module = true, cluster = false, config = "", args = [] } = options;
  const { port = await freePort() } = options;
  const bus = cluster ? await freePort() : 0;
  const cwd = mkdtempSync(`${tmpdir()}/sw-node-`);
  writeFileSync(`${cwd}/server.conf`, config);
  const settings = ["server.conf", ...args, "--bind", host, "--port", port];
  if (module) settings.push("--loadmodule", SW_MODULE);
  if (cluster) settings.push("--cluster-enabled", "yes", "--cluster-port", bus);

  const child = spawn(SW_SERVER, settings, { cwd, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const stop = async () => {
    child.kill("SIGKILL");
    await closed;
    rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
  };
  scope.after(stop);

  let log = "";
  const started = await new Promise((resolve) => {
    child.stdout.on("data", (data) => {
      log += data;
      if (/Ready to accept|\+monitor/.test(log)) resolve(true);
    });
    closed.then(() => resolve(false));
  });
  // Another process can take a port between our finding it and the server binding it.
  if (!started && /already in use/.test(log)) return startServer(scope, options);
  assert.ok(started, log);

  const admin = new Redis(port, host, { protocol: 2, retryStrategy: () => 100 }).on(
    "error",
    () => {},
  );
  scope.after(() => admin.disconnect());
  const freeze = () => child.kill("SIGSTOP");
  const thaw = () => child.kill("SIGCONT");
  return { port, bus, admin, stop, freeze, thaw };
}

const QUICK_SYNC = "repl-diskless-sync-delay 0\n";

/** A primary and its replica, once they are in step. */
export async function startPair(scope) {
  const primary = await startServer(scope, { config: QUICK_SYNC });
  const config = `${QUICK_SYNC}replicaof ${host} ${primary.port}\n`;
  const replica = await startServer(scope, { config });
  await inStep(replica);
  return { primary, replica };
}

function inStep({ admin }) {
  return eventually(async () => assert.match(await admin.info(), /master_link_status:up/));
}

/** Three primaries. The tags `{b}`, `{c}` and `{a}` are on the first, second and third. */
export async function startCluster(scope, config = "") {
  const nodes = [];
  for (const first of [0, 5462, 10924]) {
    const node = await joinCluster(scope, nodes, config);
    await node.admin.call("CLUSTER", "ADDSLOTSRANGE", first, Math.min(first + 5461, 16383));
    nodes.push(node);
  }
  for (const { admin } of nodes) {
    await eventually(async () => assert.match(await admin.cluster("INFO"), /cluster_state:ok/));
  }
  return nodes;
}

async function joinCluster(scope, nodes, config) {
  const node = await startServer(scope, { cluster: true, config: QUICK_SYNC + config });
  for (const { admin } of nodes) await admin.call("CLUSTER", "MEET", host, node.port, node.bus);
  return { ...node, id: await node.admin.cluster("MYID") };
}

/** Adds a replica of the first node. */
export async function addReplica(scope, nodes, config) {
  const replica = await joinCluster(scope, nodes, config);
  await eventually(() => replica.admin.cluster("REPLICATE", nodes[0].id));
  await inStep(replica);
  for (const { admin } of nodes) {
    await eventually(async () => assert.match(await admin.cluster("NODES"), /slave/));
  }
  return replica;
}

export function startSentinel(scope, primary, settings = "") {
  const config = `sentinel monitor limits ${host} ${primary.port} 1\n${settings}`;
  return startServer(scope, { module: false, config, args: ["--sentinel"] });
}

/** A scope outside a test. `close` cleans up, last first. */
export function openScope() {
  const cleanups = [];
  return {
    after: (cleanup) => cleanups.unshift(cleanup),
    async close() {
      for (const cleanup of cleanups) await cleanup();
    },
  };
}
