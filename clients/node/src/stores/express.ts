import { AsyncLocalStorage } from "node:async_hooks";

import type { ClientRateLimitInfo, Options, Store } from "express-rate-limit";

import { checkOptions } from "../checks.js";
import { Connection, CONNECTION_OPTIONS, type ConnectionOptions, newId } from "../connection.js";
import type { RedisClient } from "../drivers.js";
import { hit, type Hits, limitOption, millisecondsOption, peek, Quota } from "./hits.js";

/** The rule that the default prefix is in use with, on each client. */
const defaultPrefixUsers = new WeakMap<RedisClient, string>();

/** A store for express-rate-limit. Each `rateLimit()` needs its own. */
export class SlidingWindowStore implements Store {
  readonly prefix: string;
  readonly #client: RedisClient;
  readonly #connection: Connection;
  readonly #hasOwnPrefix: boolean;
  #quota: Quota | undefined;
  #refusal: Error | undefined;
  /** `decrement` is given only a key, so each request's receipt travels in its async context. */
  #charges: AsyncLocalStorage<{ key: string; id: string }> | undefined;

  constructor(client: RedisClient, options: ConnectionOptions = {}) {
    checkOptions("options", options, CONNECTION_OPTIONS);
    this.prefix = options.prefix ?? "sw:express:";
    this.#client = client;
    this.#connection = new Connection(client, { ...options, prefix: this.prefix });
    this.#hasOwnPrefix = options.prefix !== undefined;
  }

  init(options: Options): void {
    try {
      this.#quota = this.#quotaOf(options);
    } catch (error) {
      this.#refusal = error as Error;
      return;
    }
    if (options.skipFailedRequests || options.skipSuccessfulRequests) {
      this.#charges = new AsyncLocalStorage();
    }
  }

  /**
   * `rateLimit()` only logs an error from `init`, and starts anyway. It reads this property right
   * afterwards, so a refusal thrown here does stop the start-up.
   */
  get resetKey(): (key: string) => Promise<void> {
    if (this.#refusal) throw this.#refusal;
    return (key) => this.#connection.reset(key);
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    const id = newId();
    this.#charges?.enterWith({ key, id });
    return toInfo(await hit(this.#connection, String(key), this.#requireQuota(), id));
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
    await this.#connection.settle(String(key), charge.id, 0);
  }

  async get(key: string): Promise<ClientRateLimitInfo> {
    return toInfo(await peek(this.#connection, key, this.#requireQuota()));
  }

  #requireQuota(): Quota {
    if (this.#quota) return this.#quota;
    throw this.#refusal ?? new Error("sliding-window: pass this store to rateLimit() first.");
  }

  #quotaOf({ limit, windowMs }: Options): Quota {
    if (this.#quota) {
      throw new Error("sliding-window: each rateLimit() needs its own `store`.");
    }
    if (typeof limit === "function") {
      throw new TypeError(
        "sliding-window: `limit` (or `max`) cannot be a function, as express-rate-limit calls it " +
          "after the store has charged. Use one rateLimit() for each tier, chosen by `skip`.",
      );
    }
    const quota = new Quota(limitOption("limit", limit), millisecondsOption("windowMs", windowMs));
    if (!this.#hasOwnPrefix) claimDefaultPrefix(this.#client, quota);
    return quota;
  }
}

function claimDefaultPrefix(client: RedisClient, { rule }: Quota): void {
  if ((defaultPrefixUsers.get(client) ?? rule) !== rule) {
    throw new Error(
      "sliding-window: two different limits would count each other's requests. " +
        "Give each store its own `prefix`.",
    );
  }
  defaultPrefixUsers.set(client, rule);
}

function toInfo({ count, resetMs }: Hits): ClientRateLimitInfo {
  return { totalHits: count, resetTime: new Date(Date.now() + resetMs) };
}
