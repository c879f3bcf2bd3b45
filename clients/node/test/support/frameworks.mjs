// Each framework with our store and with its stock Redis store, on an ioredis client.
import assert from "node:assert/strict";

import { Redis } from "ioredis";
import { SlidingWindowStore } from "sliding-window-client/express";
import { slidingWindowStore } from "sliding-window-client/fastify";
import { SlidingWindowStorage } from "sliding-window-client/nest";

import { expressApp, fastifyApp, nestApp } from "./apps.mjs";

export const frameworks = {
  Express: {
    ours: (redis, options) => ({ store: new SlidingWindowStore(redis, options) }),
    async stock(redis) {
      const { RedisStore } = await import("rate-limit-redis");
      return { store: new RedisStore({ sendCommand: (...command) => redis.call(...command) }) };
    },
    start: (scope, store, limit, windowMs) => expressApp(scope, { ...store, limit, windowMs }),
  },
  Fastify: {
    ours: (redis, options) => ({ store: slidingWindowStore(redis, options) }),
    stock: async (redis) => ({ redis }),
    start: (scope, store, max, timeWindow) => fastifyApp(scope, { ...store, max, timeWindow }),
  },
  Nest: {
    ours: (redis, options) => ({ storage: new SlidingWindowStorage(redis, options) }),
    async stock(redis) {
      // It takes any other object for settings, and would connect to the default address.
      assert.ok(redis instanceof Redis, "The stock storage needs the newest ioredis.");
      const { ThrottlerStorageRedisService } = await import("@nest-lab/throttler-storage-redis");
      return { storage: new ThrottlerStorageRedisService(redis) };
    },
    start: (scope, store, limit, ttl) => nestApp(scope, { ...store, throttlers: [{ limit, ttl }] }),
  },
};
