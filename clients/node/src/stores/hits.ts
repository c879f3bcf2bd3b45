import { invalid } from "../checks.js";
import { type Connection, newId } from "../connection.js";
import type { Command } from "../drivers.js";

const MAX_LIMIT = 1e15;
const MAX_WINDOW_MS = 366 * 24 * 60 * 60 * 1000;
const FIELDS = "remaining,wait_ms";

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
}

/** A key as the frameworks see it. */
export interface Hits {
  allowed: boolean;
  /** The hits in the window. A denied request is not recorded, but is counted here. */
  count: number;
  /** If denied, until a retry can pass. If allowed, until the whole limit is back. */
  resetMs: number;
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
  return Math.min(Math.floor(limit), MAX_LIMIT);
}

export function millisecondsOption(name: string, value: unknown): number {
  const ms = Math.round(numeric(value));
  if (!(ms >= 1 && ms <= MAX_WINDOW_MS)) throw invalid(name, "from 1 ms to 366 days", value);
  return ms;
}

/** Charges one request. `id` is its receipt. */
export function hit(
  connection: Connection,
  key: string,
  quota: Quota,
  id = newId(),
): Promise<Hits> {
  const { limit, windowMs, banMs, rule } = quota;
  const command: Command = [
    "sw.acquire",
    connection.fullKey(key),
    rule,
    "ID",
    id,
    "RETURN",
    FIELDS,
  ];
  if (banMs) command.push("BAN", `${banMs}ms`);
  const read = (reply: unknown[]): Hits => {
    const waitMs = Number(reply[1]);
    if (waitMs === 0) return { allowed: true, count: limit - Number(reply[0]), resetMs: windowMs };
    // Under a limit of 0 the wait is "never", which no framework can say.
    const resetMs = waitMs < 0 ? Math.max(windowMs, banMs) : waitMs;
    return { allowed: false, count: limit + 1, resetMs };
  };
  return connection.send(command, read, () => connection.settle(key, id, 0));
}

/** Reads a key without charging it. `allowed` is what the next request would get. */
export function peek(connection: Connection, key: string, quota: Quota): Promise<Hits> {
  const args = [connection.fullKey(key), quota.rule, "RETURN", `${FIELDS},reset_ms`];
  return connection.send(["sw.info", ...args], (reply: unknown[]) => {
    const [remaining, waitMs, resetMs] = reply.map(Number) as [number, number, number];
    const count = quota.limit - remaining;
    return { allowed: waitMs === 0, count, resetMs: waitMs > 0 ? waitMs : resetMs };
  });
}
