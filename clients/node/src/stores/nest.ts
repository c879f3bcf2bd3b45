import type { ThrottlerStorage } from "@nestjs/throttler";

import { checkOptions, invalid } from "../checks.js";
import { Connection, CONNECTION_OPTIONS, type ConnectionOptions } from "../connection.js";
import { seconds } from "../decision.js";
import type { RedisClient } from "../drivers.js";
import { UnavailableError } from "../errors.js";
import { failOpenLog, type LogOptions } from "./fail-open.js";
import { hit, limitOption, millisecondsOption, Quota } from "./hits.js";

export interface NestStorageOptions extends ConnectionOptions, LogOptions {
  /** In an outage, `"closed"` (the default) fails each request and `"open"` admits it. */
  onOutage?: "open" | "closed";
}

type StorageRecord = Awaited<ReturnType<ThrottlerStorage["increment"]>>;

/** A storage for @nestjs/throttler. */
export class SlidingWindowStorage implements ThrottlerStorage {
  readonly #connection: Connection;
  readonly #logFailOpen: ((error: Error) => void) | undefined;

  constructor(client: RedisClient, options: NestStorageOptions = {}) {
    checkOptions("options", options, [...CONNECTION_OPTIONS, "log", "onOutage"]);
    const { prefix = "sw:nest:", onOutage = "closed" } = options;
    if (onOutage !== "open" && onOutage !== "closed") {
      throw invalid("onOutage", '"open" or "closed"', onOutage);
    }
    this.#connection = new Connection(client, { ...options, prefix });
    this.#logFailOpen = onOutage === "open" ? failOpenLog(options) : undefined;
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
    try {
      const hits = await hit(this.#connection, `${throttlerName}#${key}`, quota);
      return {
        totalHits: hits.count,
        timeToExpire: seconds(hits.resetMs),
        isBlocked: !hits.allowed,
        timeToBlockExpire: hits.allowed ? 0 : seconds(hits.resetMs),
      };
    } catch (error) {
      if (!this.#logFailOpen || !(error instanceof UnavailableError)) throw error;
      this.#logFailOpen(error);
      return { totalHits: 0, timeToExpire: 0, isBlocked: false, timeToBlockExpire: 0 };
    }
  }
}
