import { AsyncLocalStorage } from "node:async_hooks";

import type { ClientRateLimitInfo, Options, Store } from "express-rate-limit";

import { MAX_UNITS } from "../checks.js";
import type { Stats } from "../connection.js";
import { newId, RECEIPT_FOR, RESEND_FOR } from "../request.js";
import type { RedisClient } from "../transport/driver.js";
import { limitFinder } from "./express-request.js";
import {
  Counter,
  type Hits,
  limitOption,
  millisecondsOption,
  Quota,
  type StoreOptions,
} from "./hits.js";

export type { StoreOptions };

const DEFAULT_PREFIX = "sw:express:";

/** The clients on which a store has the default prefix. */
const defaultPrefixUsers = new WeakSet<RedisClient>();

/** A store for express-rate-limit. Each `rateLimit()` needs its own. */
export class SlidingWindowStore implements Store {
  readonly prefix: string;
  readonly #client: RedisClient;
  readonly #counter: Counter;
  readonly #hasOwnPrefix: boolean;
  /** If `limit` is a function, this admits everything, and so counts every hit. */
  #quota: Quota | undefined;
  #findLimit: ReturnType<typeof limitFinder> | undefined;
  #refusal: Error | undefined;
  #receiptsFor = RESEND_FOR;
  /** `decrement` is given only a key, so each request's receipt travels in its async context. */
  #charges: AsyncLocalStorage<{ key: string; id: string }> | undefined;

  constructor(client: RedisClient, options: StoreOptions = {}) {
    this.#counter = new Counter(client, options, DEFAULT_PREFIX);
    this.prefix = options.prefix ?? DEFAULT_PREFIX;
    this.#client = client;
    this.#hasOwnPrefix = options.prefix !== undefined;
  }

  get stats(): Stats {
    return this.#counter.connection.stats;
  }

  init(options: Options): void {
    try {
      this.#quota = this.#quotaOf(options);
    } catch (error) {
      this.#refusal = error as Error;
      return;
    }
    if (typeof options.limit === "function") this.#findLimit = limitFinder(options, options.limit);
    if (options.skipFailedRequests || options.skipSuccessfulRequests) {
      this.#charges = new AsyncLocalStorage();
      this.#receiptsFor = RECEIPT_FOR;
    }
  }

  /**
   * `rateLimit()` only logs an error from `init`, and starts anyway. It reads this property right
   * afterwards, so a refusal thrown here does stop the start-up.
   */
  get resetKey(): (key: string) => Promise<void> {
    if (this.#refusal) throw this.#refusal;
    return async (key) => void (await this.#counter.connection.reset(key));
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    const id = newId();
    this.#charges?.enterWith({ key, id });
    const quota = this.#findLimit ? await this.#quotaFor(key) : this.#requireQuota();
    return toInfo(await this.#counter.hit(String(key), quota, { id, life: this.#receiptsFor }));
  }

  /** Refunds this request's own hit. A denied request has none, so it refunds nothing. */
  async decrement(key: string): Promise<void> {
    const charge = this.#charges?.getStore();
    if (!charge || charge.key !== key) {
      throw new Error(
        "sliding-window: `decrement` refunds only the current request's hit, and only with " +
          "`skipFailedRequests` or `skipSuccessfulRequests`.",
      );
    }
    await this.#counter.connection.giveBack([{ key: String(key), receipt: charge.id }]);
  }

  async get(key: string): Promise<ClientRateLimitInfo> {
    return toInfo(await this.#counter.peek(key, this.#requireQuota()));
  }

  async #quotaFor(key: string): Promise<Quota> {
    const [quota, found] = [this.#requireQuota(), await this.#findLimit!(key)];
    if (found) return new Quota(limitOption("limit", found.limit), quota.windowMs);
    this.#counter.connection.reporter.warn(
      "the store could not get a request's `limit`, so it counts denied requests too.",
      "An earlier middleware may have lost the async context.",
    );
    return quota;
  }

  #requireQuota(): Quota {
    if (this.#quota) return this.#quota;
    throw this.#refusal ?? new Error("sliding-window: pass this store to rateLimit() first.");
  }

  #quotaOf({ limit, windowMs }: Options): Quota {
    if (this.#quota) {
      throw new Error("sliding-window: each rateLimit() needs its own `store`.");
    }
    const quota = new Quota(
      typeof limit === "function" ? MAX_UNITS : limitOption("limit", limit),
      millisecondsOption("windowMs", windowMs),
    );
    if (!this.#hasOwnPrefix) claimDefaultPrefix(this.#client);
    return quota;
  }
}

function claimDefaultPrefix(client: RedisClient): void {
  if (defaultPrefixUsers.has(client)) {
    throw new Error(
      "sliding-window: two limits would count each other's requests. Give each store its own " +
        `\`prefix\`, or give both "${DEFAULT_PREFIX}" if they are meant to share.`,
    );
  }
  defaultPrefixUsers.add(client);
}

function toInfo({ count, resetMs }: Hits): ClientRateLimitInfo {
  return { totalHits: count, resetTime: new Date(Date.now() + resetMs) };
}
