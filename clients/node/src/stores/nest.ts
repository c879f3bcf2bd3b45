import type { ThrottlerStorage } from "@nestjs/throttler";

import type { Stats } from "../connection.js";
import { seconds } from "../headers.js";
import { newId } from "../request.js";
import type { RedisClient } from "../transport/driver.js";
import { Counter, limitOption, millisecondsOption, Quota, type StoreOptions } from "./hits.js";

export type NestStorageOptions = StoreOptions;

type StorageRecord = Awaited<ReturnType<ThrottlerStorage["increment"]>>;

/** A storage for @nestjs/throttler. */
export class SlidingWindowStorage implements ThrottlerStorage {
  readonly #counter: Counter;

  constructor(client: RedisClient, options: NestStorageOptions = {}) {
    this.#counter = new Counter(client, options, "sw:nest:");
  }

  get stats(): Stats {
    return this.#counter.connection.stats;
  }

  /** Nest calls this, so a wrong setting stops the start-up. An outage does not. */
  onApplicationBootstrap(): Promise<void> {
    return this.#counter.connection.check([{ key: "default#start-up", rule: "1/s", id: newId() }]);
  }

  /** Nest gives milliseconds, and takes seconds back. */
  async increment(
    key: string,
    ttl: number,
    limit: number,
    blockDuration: number,
    throttlerName: string,
  ): Promise<StorageRecord> {
    const quota = new Quota(
      limitOption("limit", limit),
      millisecondsOption("ttl", ttl),
      blockDuration <= 0 ? 0 : millisecondsOption("blockDuration", blockDuration),
    );
    const hits = await this.#counter.hit(`${throttlerName}#${key}`, quota);
    return {
      totalHits: hits.count,
      timeToExpire: seconds(hits.resetMs),
      isBlocked: !hits.allowed,
      timeToBlockExpire: hits.allowed ? 0 : seconds(hits.resetMs),
    };
  }
}
