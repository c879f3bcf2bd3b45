import type {
  FastifyRateLimitStore,
  FastifyRateLimitStoreCtor,
  RateLimitOptions,
} from "@fastify/rate-limit";

import type { Stats } from "../connection.js";
import type { RedisClient } from "../transport/driver.js";
import { Counter, limitOption, millisecondsOption, Quota, type StoreOptions } from "./hits.js";

export type FastifyStoreOptions = StoreOptions;

/** What the plugin really passes to a store, which its own types do not say. */
interface Settings extends RateLimitOptions {
  groupId?: string;
  routeInfo?: { method?: string | string[]; url?: string };
}

/** The count of a caller's denials is not another request, so it stays out of `INFO sw`. */
const UNNAMED = { isNamed: false };

type Callback = (error: Error | null, result?: { current: number; ttl: number }) => void;

/** Makes the class that @fastify/rate-limit takes as its `store`. */
export function slidingWindowStore(
  client: RedisClient,
  options: FastifyStoreOptions = {},
): FastifyRateLimitStoreCtor & { readonly stats: Stats } {
  const counter = new Counter(client, options, "sw:fastify:");

  // There is no `decr`: it is given only a key, so it could refund another request's hit. The
  // plugin answers `{ refund: true }` with an error that names it.
  return class SlidingWindowStore implements FastifyRateLimitStore {
    readonly #settings: Settings;
    readonly #scope: string;

    static get stats(): Stats {
      return counter.connection.stats;
    }

    constructor(settings: Settings) {
      checkSettings(settings);
      this.#settings = settings;
      this.#scope = `${scopeOf(settings)}#`;
    }

    child(settings: object): FastifyRateLimitStore {
      return new SlidingWindowStore(settings);
    }

    incr(key: string, callback: Callback, timeWindow: number, max: number): void {
      void this.#answer("hit", key, callback, timeWindow, max);
    }

    read(key: string, callback: Callback, timeWindow: number, max: number): void {
      void this.#answer("peek", key, callback, timeWindow, max);
    }

    async #answer(
      ask: "hit" | "peek",
      key: string,
      callback: Callback,
      timeWindow: number,
      max: number,
    ): Promise<void> {
      const { ban = -1, skipOnError } = this.#settings;
      try {
        const limit = limitOption("max", max);
        const windowMs = millisecondsOption("timeWindow", timeWindow);
        const hits = await counter[ask](this.#scope + key, new Quota(limit, windowMs));
        let current = hits.count;
        if (!hits.allowed && ban >= 0) {
          // The plugin answers 403 when `current` is more than `ban` past `max`. So the 429s are
          // a limit of their own, of `ban` in a window.
          const quota = new Quota(limitOption("ban", ban), windowMs);
          const denials = await counter[ask](`denials:${this.#scope}${key}`, quota, UNNAMED);
          current = limit + (denials.allowed ? denials.count : ban + 1);
        }
        callback(null, { current, ttl: hits.resetMs });
      } catch (error) {
        callback(error as Error);
        // The plugin drops the error without a word.
        if (skipOnError) {
          const { message } = error as Error;
          counter.connection.reporter.warn("failing open, so requests are not limited.", message);
        }
      }
    }
  };
}

function checkSettings(settings: Settings): void {
  for (const name of ["continueExceeding", "exponentialBackoff"] as const) {
    if (settings[name]) {
      throw new TypeError(
        `sliding-window: \`${name}\` restarts a fixed window, which a sliding window does not ` +
          "have. Turn it off.",
      );
    }
  }
  if (typeof settings.timeWindow !== "function") {
    millisecondsOption("timeWindow", settings.timeWindow);
  }
}

/** Names the requests that share a count. It must be the same in every worker. */
function scopeOf({ routeInfo, groupId, max, timeWindow }: Settings): string {
  if (!routeInfo) return "global";
  if (routeInfo.url !== undefined) {
    return groupId ? `group:${groupId}` : `${String(routeInfo.method)}${routeInfo.url}`;
  }
  // `rateLimit(options)` and `createRateLimit(options)` have no route, only their settings.
  return [max, timeWindow].map((value) => (typeof value === "number" ? value : "*")).join("/");
}
