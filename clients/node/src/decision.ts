import { type Asked, hasKnownWait, rateLimitFields, seconds } from "./headers.js";
import type { LimitState } from "./reply.js";

/** Where a decision was made: by the server, by this process's own count, or by no count. */
export type Source = "redis" | "local" | "assumed";

/** The answer to a call. Like any object it is truthy, so test `allowed`. */
export class Decision {
  readonly allowed: boolean = true;
  /** The least that any enforced limit has left. */
  readonly remaining: number = Infinity;
  /** If denied, until a retry can pass; if reserved, until the turn. `Infinity` is never. */
  readonly waitMs: number = 0;
  /** One for each limit of the call, in order. */
  readonly limits: readonly LimitState[];
  readonly source: Source;
  readonly #asked: readonly Asked[];

  constructor(limits: readonly LimitState[], asked: readonly Asked[], source: Source) {
    for (const { allowed, shadow, remaining, waitMs } of limits) {
      this.allowed &&= allowed;
      if (shadow) continue;
      this.remaining = Math.min(this.remaining, remaining);
      this.waitMs = Math.max(this.waitMs, waitMs);
    }
    this.limits = limits;
    this.source = source;
    this.#asked = asked;
  }

  /** The HTTP status: 200, 429, or 503 if the policy `closed` denied the call. */
  get status(): number {
    if (this.allowed) return 200;
    return this.source === "assumed" && this.waitMs < Infinity ? 503 : 429;
  }

  /** The IETF `RateLimit-Policy` and `RateLimit` fields, and `Retry-After` if the wait is known. */
  headers(): Record<string, string> {
    const { limits, allowed } = this;
    const headers = this.source === "redis" ? rateLimitFields(limits, this.#asked, allowed) : {};
    const isKnown = (state: LimitState, index: number) =>
      state.shadow || state.waitMs === 0 || hasKnownWait(state, this.#asked[index]!);
    if (!allowed && limits.every(isKnown)) headers["Retry-After"] = String(seconds(this.waitMs));
    return headers;
  }
}

/** A hold was denied, so the work did not run; or a lease was lost. */
export class DeniedError extends Error {
  override name = "DeniedError";
  /** Express and Fastify answer an error with its status and headers. */
  readonly statusCode: number;
  readonly headers: Record<string, string>;

  constructor(readonly decision: Decision) {
    super(
      decision.waitMs < Infinity
        ? `Rate limit exceeded: retry in ${decision.waitMs} ms.`
        : "Rate limit exceeded: the cost is more than the limit.",
    );
    this.statusCode = decision.status;
    this.headers = decision.headers();
  }
}
