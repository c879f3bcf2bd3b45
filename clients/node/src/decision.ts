import type { LimitState } from "./reply.js";

/** The largest integer that a structured header field may hold. */
const MAX_FIELD_INTEGER = 999_999_999_999_999;

/** Rounds up, so that a caller who waits this long is never early. */
export function seconds(ms: number): number {
  return Math.ceil(ms / 1000);
}

/** The answer to a call. Like any object it is truthy, so test `allowed`. */
export class Decision {
  readonly allowed: boolean;
  /** The least that any enforced limit has left. */
  readonly remaining: number;
  /** If denied, until a retry can pass; if reserved, until the turn. `Infinity` is never. */
  readonly waitMs: number;
  /** One for each limit of the call, in order. */
  readonly limits: readonly LimitState[];

  constructor(limits: readonly LimitState[]) {
    const enforced = limits.filter(({ shadow }) => !shadow);
    this.allowed = limits.every(({ allowed }) => allowed);
    this.remaining = Math.min(...enforced.map(({ remaining }) => remaining));
    this.waitMs = Math.max(0, ...enforced.map(({ waitMs }) => waitMs));
    this.limits = limits;
  }

  /** The IETF `RateLimit-Policy` and `RateLimit` fields, and `Retry-After` if a retry can pass. */
  headers(): Record<string, string> {
    const items = this.limits.filter(({ shadow }) => !shadow).map(headerItems);
    const headers: Record<string, string> = {};
    if (items.length > 0) {
      headers["RateLimit-Policy"] = items.map(({ policy }) => policy).join(", ");
      headers["RateLimit"] = items.map(({ state }) => state).join(", ");
    }
    if (!this.allowed && this.waitMs < Infinity) {
      headers["Retry-After"] = String(seconds(this.waitMs));
    }
    return headers;
  }
}

function headerItems(limit: LimitState): { policy: string; state: string } {
  const quota = Math.min(limit.limit, MAX_FIELD_INTEGER);
  const window = seconds(limit.windowMs);
  // The server has refused any name that would need escaping. Keys are private, so are not shown.
  const name = limit.name ?? `${quota}-in-${window}s`;
  const isWaiting = limit.waitMs > 0 && limit.waitMs < Infinity;
  const untilMore = seconds(isWaiting ? limit.waitMs : limit.nextMs);
  return {
    policy: `"${name}";q=${quota};w=${window}`,
    state: `"${name}";r=${Math.min(limit.remaining, quota)};t=${untilMore}`,
  };
}

/** `spend` or `lease` was denied, so the work did not run; or a lease was lost. */
export class DeniedError extends Error {
  override name = "DeniedError";

  constructor(readonly decision: Decision) {
    super(
      decision.waitMs < Infinity
        ? `Rate limit exceeded: retry in ${decision.waitMs} ms.`
        : "Rate limit exceeded: the cost is more than the limit.",
    );
  }
}
