import { checkOptions, invalid, MAX_UNITS, VALID_NAME } from "../checks.js";
import { Connection, CONNECTION_OPTIONS, type ConnectionOptions } from "../connection.js";
import type { Decision } from "../decision.js";
import { UnavailableError } from "../errors.js";
import { newId, RESEND_FOR } from "../request.js";
import type { Command, RedisClient } from "../transport/driver.js";

const MAX_WINDOW_MS = 366 * 24 * 60 * 60 * 1000;

export interface StoreOptions extends ConnectionOptions {
  /** Counts the store's calls in `INFO sw`. */
  name?: string;
  /** Counts what the limit would deny, and denies nothing. */
  shadow?: boolean;
}

/** A framework's limit, checked. */
export class Quota {
  readonly rule: string;

  constructor(
    readonly limit: number,
    readonly windowMs: number,
    readonly banMs = 0,
  ) {
    this.rule = `${limit}/${windowMs}ms`;
  }

  /** It only counts, so what is left of an override or a local share says nothing of its hits. */
  get isBoundless(): boolean {
    return this.limit === MAX_UNITS;
  }
}

/** A key as the frameworks see it. They compare `count` with their own limit. */
export interface Hits {
  allowed: boolean;
  /** The limit, less what is left of it. A denied request is not recorded, but is counted here. */
  count: number;
  /** If denied, until a retry can pass. If allowed, until the whole limit is back. */
  resetMs: number;
}

interface HitOptions {
  /** The hit's receipt, for as long as `life`. */
  id?: string;
  life?: string;
  isNamed?: boolean;
}

// Settings that come from the environment are strings, and the frameworks accept them.
function numeric(value: unknown): number {
  if (typeof value === "string" && value.trim() !== "") return Number(value);
  return typeof value === "number" ? value : NaN;
}

/** Reads the framework's option `name`. A fraction admits the same requests as its whole part. */
export function limitOption(name: string, value: unknown): number {
  const limit = numeric(value);
  if (!(limit >= 0)) throw invalid(name, "a number, 0 or more", value);
  return Math.min(Math.floor(limit), MAX_UNITS);
}

export function millisecondsOption(name: string, value: unknown): number {
  const ms = Math.round(numeric(value));
  if (!(ms >= 1 && ms <= MAX_WINDOW_MS)) throw invalid(name, "from 1 ms to 366 days", value);
  return ms;
}

/** What the three stores share. It asks for fewer fields than the limiter does, which is faster. */
export class Counter {
  readonly connection: Connection;
  readonly #name: string | undefined;
  readonly #shadow: boolean;

  constructor(client: RedisClient, options: StoreOptions, defaultPrefix: string) {
    checkOptions("options", options, [...CONNECTION_OPTIONS, "name", "shadow"]);
    const { name, shadow = false, prefix = defaultPrefix } = options;
    if (name !== undefined && !(typeof name === "string" && VALID_NAME.test(name))) {
      throw invalid("name", "1 to 64 letters, digits, `_`, `.` and `-`", name);
    }
    if (typeof shadow !== "boolean") throw invalid("shadow", "true or false", shadow);
    this.connection = new Connection(client, { ...options, prefix });
    this.#name = name;
    this.#shadow = shadow;
  }

  /** Charges one request. */
  hit(key: string, quota: Quota, options: HitOptions = {}): Promise<Hits> {
    const { id = newId(), life = RESEND_FOR, isNamed = true } = options;
    const { connection } = this;
    const { rule, banMs } = quota;
    const fullKey = connection.fullKey(key);
    const command: Command = ["sw.acquire", fullKey, rule, "ID", id, "FOR", life];
    if (this.#name && isNamed) command.push("NAME", this.#name);
    if (this.#shadow) command.push("SHADOW");
    else if (banMs) command.push("BAN", `${banMs}ms`);
    command.push("RETURN", quota.isBoundless ? "remaining,wait_ms,used" : "remaining,wait_ms");
    return connection.ask(
      command,
      (reply: [number, number, number?]) => hitsOf(quota, ...reply),
      (error, call) => {
        const charge = { key, rule, id, shadow: this.#shadow };
        const decision = connection.fallBack(error, call, [charge], {});
        if (decision.status === 503) throw closed(error, decision);
        const { remaining, used } = decision.limits[0]!;
        return hitsOf(quota, remaining, decision.waitMs, used);
      },
    );
  }

  /** Reads a key without charging it. `allowed` is what the next request would get. */
  async peek(key: string, { limit, rule, isBoundless }: Quota): Promise<Hits> {
    const decision = await this.connection.peek({ key, rule, shadow: this.#shadow }, {});
    if (decision.status === 503) throw closed(undefined, decision);
    const { allowed, waitMs } = decision;
    const { remaining, used, resetMs } = decision.limits[0]!;
    const count = isBoundless ? used : Math.max(limit - (allowed ? remaining || 1 : 0), 0);
    return { allowed, count, resetMs: waitMs > 0 && waitMs < Infinity ? waitMs : resetMs };
  }
}

function hitsOf(quota: Quota, remaining: number, waitMs: number, used = 0): Hits {
  const { limit, windowMs, banMs } = quota;
  if (waitMs === 0) {
    // Under an override, more than the framework's limit can remain.
    const count = Math.max(quota.isBoundless ? used : limit - remaining, Math.min(limit, 1));
    return { allowed: true, count, resetMs: windowMs };
  }
  // Under a limit of 0 the wait is "never", which no framework can say.
  const isNever = waitMs < 0 || waitMs === Infinity;
  return {
    allowed: false,
    count: limit + 1,
    resetMs: isNever ? Math.max(windowMs, banMs) : waitMs,
  };
}

/** All three frameworks answer an error with its `statusCode`. The message can reach the caller. */
function closed(cause: Error | undefined, decision: Decision): Error {
  const error = new UnavailableError("Service Unavailable", { cause });
  return Object.assign(error, { statusCode: decision.status, headers: decision.headers() });
}
