// A user's program. The release check compiles it as CommonJS and as an ES module, and runs both.
import "reflect-metadata";

import assert from "node:assert/strict";
import { once } from "node:events";
import type { AddressInfo } from "node:net";

import fastifyRateLimit from "@fastify/rate-limit";
import { Controller, Get, Module } from "@nestjs/common";
import { APP_GUARD, NestFactory } from "@nestjs/core";
import { ThrottlerGuard, ThrottlerModule } from "@nestjs/throttler";
import express from "express";
import { rateLimit } from "express-rate-limit";
import { fastify } from "fastify";
import { type Cluster, Redis } from "ioredis";
import {
  createClient,
  type createClientPool,
  type createCluster,
  type createSentinel,
} from "redis";
import { Limiter, type RedisClient } from "sliding-window-client";
import { SlidingWindowStore } from "sliding-window-client/express";
import { slidingWindowStore } from "sliding-window-client/fastify";
import { limitRequests } from "sliding-window-client/middleware";
import { SlidingWindowStorage } from "sliding-window-client/nest";

type Factory = typeof createClientPool | typeof createCluster | typeof createSentinel;
export const everyClientFits = (client: Cluster | ReturnType<Factory>): RedisClient => client;

const host = "127.0.0.1";
const port = Number(process.argv[2]);
const redis = new Redis(port, host);

@Controller()
class Home {
  @Get()
  index() {
    return "ok";
  }
}

@Module({
  imports: [
    ThrottlerModule.forRoot({
      throttlers: [{ limit: 2, ttl: 60_000 }],
      storage: new SlidingWindowStorage(redis),
    }),
  ],
  controllers: [Home],
  providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
})
class App {}

async function main() {
  const expressServer = express()
    .use(rateLimit({ limit: 2, windowMs: 60_000, store: new SlidingWindowStore(redis) }))
    .get("/", (_, response) => response.send("ok"))
    .listen(0, host);
  await once(expressServer, "listening");

  const plans = limitRequests(redis, {
    plan: (request: express.Request) => ({ burst: "2/m", org: { rule: "9/m", key: request.ip } }),
    onOutage: "closed",
  });
  await plans.check();
  const planServer = express()
    .use(plans)
    .get("/", (request, response) => response.json(request.limitDecision?.remaining))
    .listen(0, host);
  await once(planServer, "listening");

  const fastifyApp = fastify();
  await fastifyApp.register(fastifyRateLimit, { max: 2, store: slidingWindowStore(redis) });
  fastifyApp.get("/", async () => "ok");

  const nestApp = await NestFactory.create(App, { logger: false });
  await nestApp.listen(0, host);

  for (const url of [
    ...[expressServer, planServer].map(
      (server) => `http://${host}:${(server.address() as AddressInfo).port}`,
    ),
    await fastifyApp.listen({ host, port: 0 }),
    await nestApp.getUrl(),
  ]) {
    for (const status of [200, 200, 429]) assert.equal((await fetch(url)).status, status);
  }

  const limiter = new Limiter(await createClient({ socket: { host, port } }).connect());
  assert.equal((await limiter.charge({ key: "user:42", rule: "100/m" })).remaining, 99);
  process.exit(0);
}

void main();
