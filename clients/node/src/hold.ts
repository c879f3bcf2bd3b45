import { finished } from "node:stream";

import { invalid, MAX_UNITS } from "./checks.js";
import type { Connection } from "./connection.js";
import type { Decision } from "./decision.js";
import { Renewal } from "./lease.js";
import { SETTLEMENT_FOR } from "./outage/backlog.js";
import { costOf } from "./outage/policy.js";
import type { Charge, Limit } from "./request.js";
import { windowsOf } from "./rule.js";

export interface HoldLimit extends Limit {
  /** Holds a place in a concurrency limit, which is renewed until the hold ends. */
  lease?: boolean;
}

/** A hold's limit as it is charged. To the server, a lease is a charge with `RENEW`. */
export function limitOf({ lease, ...limit }: HoldLimit): Limit {
  if (lease !== undefined && typeof lease !== "boolean") {
    throw invalid("lease", "true or false", lease);
  }
  if (lease && (limit.fixed || limit.weighted)) {
    throw new TypeError("sliding-window: `fixed` and `weighted` would end a lease early.");
  }
  if (typeof limit.cost === "number") limit.cost = wholeUnits("cost", limit.cost);
  return lease ? { ...limit, renew: true } : limit;
}

/** Prices come out of floating point, and work that is done must not be refused for that. */
function wholeUnits(name: string, units: unknown): number {
  if (typeof units === "number" && units >= 0 && units <= MAX_UNITS) return Math.ceil(units);
  throw invalid(name, "a number from 0 to 10^15", units);
}

/** Estimates and leases that were charged before some work, and are settled after it. */
export class Hold {
  readonly decision: Decision;
  /** Aborts if a lease is lost, so that the work can stop. */
  readonly signal: AbortSignal;
  readonly #connection: Connection;
  readonly #estimates: readonly Charge[];
  /** The shadows that had no room, and so were not charged. */
  readonly #skipped: readonly Charge[];
  readonly #usage = new Map<Charge, number>();
  readonly #renewal: Renewal | undefined;
  #ending: Promise<void> | undefined;
  #isSettled = false;

  constructor(
    connection: Connection,
    decision: Decision,
    charges: readonly Charge[],
    isLease: readonly boolean[],
  ) {
    this.decision = decision;
    this.#connection = connection;
    this.#estimates = charges.filter((_, index) => !isLease[index]);
    this.#skipped = charges.filter(({ shadow }, index) => shadow && decision.limits[index]!.over);
    const leases = charges.filter((_, i) => isLease[i] && decision.limits[i]!.receipt !== null);
    for (const lease of leases) this.#usage.set(lease, 0);
    // No server has the estimates that a policy admitted.
    for (const charge of decision.source === "redis" ? [] : this.#estimates) {
      this.#usage.set(charge, costOf(charge));
    }
    this.#renewal = leases.length > 0 ? this.#renew(leases) : undefined;
    this.signal = this.#renewal?.lost ?? new AbortController().signal;
  }

  /**
   * Reports real usage, which is rounded up: a number for each limit by its `name` or `key`, a
   * number for the one that is named, or a number for every limit that has a `cost`.
   */
  readonly used = (usage: number | Record<string, number>, limit?: string): void => {
    const isEach = typeof usage === "object" && usage !== null;
    const reports = isEach ? Object.entries(usage) : [[limit, usage] as const];
    const checked = reports.map(
      ([name, n]) => [this.#named(name), wholeUnits("units", n)] as const,
    );
    for (const [charges, units] of checked) {
      for (const charge of charges) this.#usage.set(charge, units);
    }
    this.#isSettled = false;
    // A reader can leave before the work has learnt what it cost.
    this.#ending &&= this.#ending.then(() => this.#settle());
  };

  /** Settles every limit and releases every lease, in one round trip. It never rejects. */
  readonly end = (): Promise<void> =>
    (this.#ending ??= Promise.resolve(this.#renewal?.stop()).then(() => this.#settle()));

  /** Ends the hold when a response or other stream ends, fails or is abandoned by its reader. */
  endWith(stream: NodeJS.ReadableStream | NodeJS.WritableStream | ReadableStream): this {
    finished(stream as NodeJS.ReadableStream, () => void this.end());
    return this;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.end();
  }

  get #withCosts(): Charge[] {
    return this.#estimates.filter(({ cost }) => cost !== undefined);
  }

  #named(limit: string | undefined): Charge[] {
    if (limit === undefined) {
      if (this.#withCosts.length > 0) return this.#withCosts;
      throw invalid("cost", "an estimate on one of the limits", undefined);
    }
    const byKey = this.#estimates.filter(({ key }) => String(key) === String(limit));
    const found = byKey.length > 0 ? byKey : this.#estimates.filter(({ name }) => name === limit);
    if (found.length === 0) throw invalid("key", "the key or name of an estimate", limit);
    return found;
  }

  #renew(leases: readonly Charge[]): Renewal {
    const lengths = leases.flatMap(({ rule }) => windowsOf(rule).map(({ ms }) => ms));
    let { source } = this.decision;
    return new Renewal(Math.min(...lengths), async () => {
      // A policy cannot vouch for a place on the server, which others may take after a window.
      const connection = this.#connection;
      const decision = await connection[source === "redis" ? "confirm" : "charge"](leases, {});
      source = decision.source;
      return decision;
    });
  }

  async #settle(): Promise<void> {
    for (const charge of this.#skipped) this.#usage.delete(charge);
    if (this.#isSettled || this.#usage.size === 0) return;
    this.#isSettled = true;
    const charges = [...this.#usage].map(([charge, cost]) => ({
      ...charge,
      ...{ cost, renew: false, ban: undefined, after: undefined },
      for: charge.hasOwnId ? charge.for : SETTLEMENT_FOR,
    }));
    const { policy, backlog } = this.#connection;
    if (this.decision.source === "local") policy!.decide(charges, { settle: true });
    await backlog.deliver(this.#connection.chargeCommand(charges, { settle: true }), this);
  }
}
