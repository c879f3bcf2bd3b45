import { invalid, MAX_UNITS } from "../checks.js";
import { Decision } from "../decision.js";
import type { LimitState } from "../reply.js";
import type { ChargeOptions, Limit } from "../request.js";
import { type Window, windowsOf } from "../rule.js";
import { RETRY_MS } from "../timers.js";
import { type Entry, LocalCounts, type Log } from "./local.js";

export const POLICIES = ["local", "open", "closed"] as const;
export type OutagePolicy = (typeof POLICIES)[number];

/** By client, since its limiters share their keys on the server too. */
const countsByClient = new WeakMap<object, LocalCounts>();

type Reading = Pick<LimitState, "limit" | "windowMs" | "used" | "remaining" | "waitMs"> & {
  entries: Entry[];
};

/** Decides in place of a server that is out. `open` and `closed` keep no counts. */
export class Policy {
  readonly #name: OutagePolicy;
  readonly #share: number;
  readonly #prefix: string;
  readonly #counts: LocalCounts;

  constructor(client: object, name: OutagePolicy, share: number, prefix: string) {
    this.#name = name;
    this.#share = share;
    this.#prefix = prefix;
    this.#counts = (name === "local" && countsByClient.get(client)) || new LocalCounts();
    if (name === "local") countsByClient.set(client, this.#counts);
  }

  decide(limits: readonly Limit[], options: ChargeOptions, isPeek = false): Decision {
    const now = options.at === undefined ? Date.now() : Number(options.at);
    const isForced = options.force || options.settle;
    const asked = limits.map((limit) => ({
      limit,
      cost: costOf(limit),
      windows: windowsOf(limit.rule),
    }));
    const claims = asked.map(({ limit, cost, windows }) => {
      const log = this.#counts.take(this.#prefix + limit.key);
      const earlier = log.find(limit.id, now);
      const read = (units: number) => this.#tightest(log, windows, units, now);
      return { limit, cost, windows, log, earlier, read, before: read(earlier ? 0 : cost) };
    });
    const allowed = isForced || claims.every(({ limit, before }) => limit.shadow || !before.waitMs);

    const states = claims.map(({ limit, cost, windows, log, earlier, read, before }) => {
      const { key, name, id, renew, shadow = false } = limit;
      const isCharged = allowed && !isPeek && (isForced || !before.waitMs);
      const isWritten = isCharged && (!earlier || renew || options.settle);
      if (isWritten && this.#name === "local") log.put({ at: now, units: cost, id }, windows);
      this.#counts.keep(this.#prefix + key, log);
      const { entries, ...reading } = isCharged ? read(0) : before;
      const untilGone = (entry?: Entry) => (entry ? entry.at + reading.windowMs - now : 0);
      return {
        ...reading,
        ...{ key, name, shadow, allowed, over: before.waitMs > 0, repeat: earlier !== undefined },
        ...{ nextMs: untilGone(entries[0]), resetMs: untilGone(entries.at(-1)), bannedMs: 0 },
        ...{ previous: 0, current: reading.used, nowMs: now },
        waitMs: allowed || shadow ? 0 : reading.waitMs,
        receipt: isCharged && cost > 0 ? id! : null,
      };
    });
    return new Decision(states, limits, this.#name === "local" ? "local" : "assumed");
  }

  /** Settles a charge that was counted here, and gives the units that it held. */
  settle(key: string, id: string, units: number): number | undefined {
    const log = this.#counts.take(this.#prefix + key);
    const entry = log.entries.find((entry) => entry.id === id);
    if (entry) log.put({ at: units > entry.units ? Date.now() : entry.at, units, id }, []);
    this.#counts.keep(this.#prefix + key, log);
    return entry?.units;
  }

  forget(key: string): void {
    this.#counts.take(this.#prefix + key);
  }

  #tightest(log: Log, windows: readonly Window[], cost: number, now: number): Reading {
    return windows
      .map((window) => this.#read(log, window, cost, now))
      .sort(
        (a, b) => b.waitMs - a.waitMs || a.remaining - b.remaining || b.windowMs - a.windowMs,
      )[0]!;
  }

  #read(log: Log, window: Window, cost: number, now: number): Reading {
    const isClosed = this.#name === "closed";
    // The digits that are dropped are rounding error: 100 * 0.29 is 28.999999999999996.
    const share = Math.floor(Number((window.limit * this.#share).toPrecision(15)));
    const limit = isClosed ? 0 : Math.max(share, Math.min(window.limit, 1));
    const entries = log.counted(window, now);
    const used = entries.reduce((sum, { units }) => sum + units, 0);

    let waitMs = 0;
    if (cost > limit) {
      waitMs = cost > window.limit && !isClosed ? Infinity : RETRY_MS;
    } else if (cost > 0 && used + cost > limit) {
      let excess = used + cost - limit;
      waitMs = entries.find(({ units }) => (excess -= units) <= 0)!.at + window.ms - now;
    }
    const remaining = Math.max(limit - used, 0);
    return { limit, windowMs: window.ms, used, remaining, waitMs, entries };
  }
}

/** The server would refuse these, and a negative cost would lift the local limit. */
export function costOf({ cost = 1 }: Pick<Limit, "cost">): number {
  const units = Number(cost);
  if (Number.isInteger(units) && units >= 0 && units <= MAX_UNITS) return units;
  throw invalid("cost", "a whole number from 0 to 10^15", cost);
}
