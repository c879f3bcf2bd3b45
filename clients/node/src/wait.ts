import { setTimeout as sleep } from "node:timers/promises";

import { checkOptions, duration, invalid } from "./checks.js";
import type { Connection } from "./connection.js";
import type { Decision } from "./decision.js";
import { UnavailableError } from "./errors.js";
import { type Charge, type Duration, newId } from "./request.js";
import { millisecondsOf, windowsOf } from "./rule.js";
import { MAX_TIMER_MS } from "./timers.js";

const MIN_GRACE_MS = 20;
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;

export interface WaitOptions {
  /** The longest wait for a turn. The default is not to wait. */
  maxWait?: Duration;
  /** Gives up the turn, and rejects. */
  signal?: AbortSignal;
}

/** One caller's wait for room. */
export class Waiter {
  /** As they were last sent. */
  charges: readonly Charge[];
  readonly #connection: Connection;
  readonly #signal: AbortSignal | undefined;
  readonly #deadline: number;

  constructor(connection: Connection, charges: readonly Charge[], options: WaitOptions) {
    checkOptions("options", options, ["maxWait", "signal"]);
    const { maxWait = "0", signal } = options;
    const maxWaitMs = millisecondsOf(duration("maxWait", maxWait));
    if (Number.isNaN(maxWaitMs)) throw invalid("maxWait", 'a duration such as "30s"', maxWait);
    this.charges = charges;
    this.#connection = connection;
    this.#signal = signal;
    this.#deadline = performance.now() + maxWaitMs;
  }

  /** Gives an admission when the caller may go, or a denial as soon as it is certain. */
  async run(): Promise<Decision> {
    // A booking would refuse a holder's renewal, and the server books no `fixed` or `weighted`.
    const books = !this.charges.some(({ renew, fixed, weighted }) => renew || fixed || weighted);
    for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS)) {
      this.#signal?.throwIfAborted();
      const sentAt = performance.now();
      const options = books && this.#leftMs > 0 ? this.#reserve : {};
      const decision = await this.#connection.charge(this.charges, options);
      if (decision.allowed) return this.#takeTurn(decision, sentAt);

      const { limits, source } = decision;
      const knownMs = Math.max(
        ...limits.map(({ shadow, waitMs, bannedMs }, index) => {
          if (shadow) return 0;
          return this.charges[index]!.renew && waitMs < Infinity ? bannedMs : waitMs;
        }),
      );
      const leftMs = this.#leftMs;
      if ((books && source === "redis") || leftMs === 0 || knownMs > leftMs) return decision;
      await this.#sleep(knownMs || Math.min(backoffMs * (1 - Math.random() / 2), leftMs));
      // A give-back of the last ID may be on its way.
      if (source !== "redis") this.charges = this.charges.map(withNewId);
    }
  }

  get #leftMs(): number {
    return Math.max(Math.ceil(this.#deadline - performance.now()), 0);
  }

  get #reserve(): { reserve: Duration } {
    return { reserve: `${this.#leftMs}ms` };
  }

  /** Sleeps until a booked turn and confirms it, since a ban may have been set meanwhile. */
  async #takeTurn(booking: Decision, bookedAt: number): Promise<Decision> {
    let [decision, sentAt] = [booking, bookedAt];
    try {
      for (let lateness = 0; decision.allowed && decision.waitMs > 0;) {
        await this.#sleep(decision.waitMs);
        // One that is late would bunch with those behind it, so it must find room now.
        const isLate = performance.now() - sentAt - decision.waitMs > this.#graceMs * 2 ** lateness;
        if (isLate) lateness++;
        sentAt = performance.now();
        decision = await this.#connection.confirm(this.charges, this.#reserve, isLate);
      }
      this.#signal?.throwIfAborted();
    } catch (error) {
      if (error instanceof UnavailableError && !this.#signal?.aborted) return decision;
      await this.#connection.giveBack(booking.limits);
      throw error;
    }
    if (!decision.allowed) await this.#connection.giveBack(booking.limits);
    return decision;
  }

  get #graceMs(): number {
    const lengths = this.charges.flatMap(({ rule }) => windowsOf(rule).map(({ ms }) => ms));
    return Math.max(MIN_GRACE_MS, Math.min(...lengths) / 100);
  }

  async #sleep(ms: number): Promise<void> {
    const signal = this.#signal;
    for (let left = ms; left > 0; left -= MAX_TIMER_MS) {
      await sleep(Math.min(left, MAX_TIMER_MS), undefined, { signal }).catch(() => {
        throw signal!.reason;
      });
    }
  }
}

function withNewId(charge: Charge): Charge {
  return charge.hasOwnId ? charge : { ...charge, id: newId() };
}
