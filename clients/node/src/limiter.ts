import { setTimeout as sleep } from "node:timers/promises";

import { checkOptions, duration, invalid, MAX_TIMER_MS, text } from "./checks.js";
import { Connection, CONNECTION_OPTIONS, type ConnectionOptions, newId } from "./connection.js";
import { Decision, DeniedError } from "./decision.js";
import type { Command, RedisClient } from "./drivers.js";
import { Renewal } from "./lease.js";
import { type LimitState, readState, readWindow, RETURN_STATE, type WindowInfo } from "./reply.js";
import {
  callWords,
  type ChargeOptions,
  type Duration,
  type Limit,
  limitWords,
  listOf,
  type ReadOptions,
  readWords,
} from "./request.js";

type Limits = Limit | readonly Limit[];

export interface WaitOptions {
  /** The longest wait for a turn. The default is not to wait. */
  maxWait?: Duration;
  /** Gives up the turn, and rejects. */
  signal?: AbortSignal;
}

export interface Estimate {
  readonly decision: Decision;
  /** Reports the real usage of every limit that has a `cost`, or of the one with `key`. */
  used(this: void, units: number, key?: string): void;
}

export interface Lease {
  readonly decision: Decision;
  /** Aborts if the lease is lost, so that the work can stop. */
  readonly signal: AbortSignal;
}

/** The module's commands, on your own client. Every call is safe for the client to resend. */
export class Limiter {
  readonly #connection: Connection;

  constructor(client: RedisClient, options: ConnectionOptions = {}) {
    checkOptions("options", options, CONNECTION_OPTIONS);
    this.#connection = new Connection(client, options);
  }

  /** Charges every limit or none, in one round trip. */
  async charge(limits: Limits, options: ChargeOptions = {}): Promise<Decision> {
    const list = listOf(limits);
    const command: Command = ["sw.macquire"];
    for (const [index, limit] of list.entries()) {
      if (index > 0) command.push("AND");
      const id = limit.id === undefined ? newId() : limit.id;
      command.push(this.#connection.fullKey(limit.key), ...limitWords({ ...limit, id }));
    }
    command.push(...callWords(options), ...RETURN_STATE);

    const read = (reply: unknown[][]) => list.map((limit, i) => readState(limit, reply[i]!));
    // A forced charge is for usage that happened, and one with the caller's ID may be retried.
    const undo = (states: LimitState[]) =>
      this.#release(states.filter((_, i) => !options.force && list[i]!.id === undefined));
    return new Decision(await this.#connection.send(command, read, undo));
  }

  /** Like `charge`, for a caller that only needs a yes or a no. */
  async allow(limits: Limits, options?: ChargeOptions): Promise<boolean> {
    return (await this.charge(limits, options)).allowed;
  }

  /** Books a turn within `maxWait` and sleeps until it comes. A denial returns at once. */
  async wait(limits: Limits, options: WaitOptions): Promise<Decision> {
    checkOptions("options", options, ["maxWait", "signal"]);
    const { maxWait, signal } = options;
    signal?.throwIfAborted();
    const reserve = maxWait === undefined ? undefined : duration("maxWait", maxWait);
    const decision = await this.charge(limits, { reserve });
    if (!decision.allowed) return decision;
    try {
      signal?.throwIfAborted();
      for (let left = decision.waitMs; left > 0; left -= MAX_TIMER_MS) {
        await sleep(Math.min(left, MAX_TIMER_MS), undefined, { signal });
      }
    } catch {
      await this.#release(decision.limits);
      throw signal?.reason;
    }
    return decision;
  }

  /**
   * Charges each `cost` as an estimate, runs `work`, and settles to the usage that it reported,
   * even if it throws. With no report, the estimate stands. A denial throws `DeniedError`.
   */
  async spend<Result>(
    limits: Limits,
    work: (estimate: Estimate) => Result | Promise<Result>,
    options: WaitOptions = {},
  ): Promise<Result> {
    const estimated = listOf(limits).filter(({ cost }) => cost !== undefined);
    // A cost of 0 makes no entry, so its usage could not be settled.
    if (estimated.length === 0 || estimated.some(({ cost }) => Number(cost) === 0)) {
      throw invalid("cost", "an estimate of at least 1", estimated.length ? 0 : undefined);
    }
    const keys = estimated.map(({ key }) => key);
    const decision = await this.#admit(limits, options);
    const usage = new Map<string, number>();
    const used = (units: number, key?: string) => {
      if (!Number.isInteger(units) || units < 0) throw invalid("units", "a whole number", units);
      if (key !== undefined && !keys.includes(key)) throw invalid("key", "one with a cost", key);
      for (const each of key === undefined ? keys : [key]) usage.set(each, units);
    };
    return withCleanup(
      () => work({ decision, used }),
      () => this.#settleAll(decision.limits, ({ key }) => usage.get(key)),
    );
  }

  /**
   * Holds a place in a concurrency limit while `work` runs, renewing it, and then releases it.
   * A holder that dies loses its place after the window. A denial throws `DeniedError`.
   */
  async lease<Result>(
    limits: Limits,
    work: (lease: Lease) => Result | Promise<Result>,
    options: WaitOptions = {},
  ): Promise<Result> {
    const list = listOf(limits);
    if (list.some(({ fixed, weighted }) => fixed || weighted)) {
      throw new TypeError("sliding-window: `fixed` and `weighted` would end a lease early.");
    }
    const decision = await this.#admit(list, options);
    const held = list.flatMap((limit, index) => {
      const id = decision.limits[index]!.receipt;
      return id === null ? [] : { ...limit, id, renew: true };
    });
    const renewal = new Renewal(decision, async () => (held.length ? this.charge(held) : decision));
    return withCleanup(
      () => work({ decision, signal: renewal.lost }),
      () => renewal.stop().then(() => this.#release(decision.limits)),
    );
  }

  /**
   * Sets a charge to exactly `units`; 0 refunds it all. It gives the units held before, or null
   * if the key no longer has the charge.
   */
  settle(key: string, receipt: string, units: number): Promise<number | null> {
    return this.#connection.settle(key, receipt, units);
  }

  /** Says whether a charge would pass, and changes nothing. */
  async peek(limit: Limit, options: ReadOptions = {}): Promise<Decision> {
    const read = (reply: unknown[]) =>
      new Decision([readState({ ...limit, shadow: false }, reply)]);
    return this.#connection.send([...this.#infoCommand(limit, options), ...RETURN_STATE], read);
  }

  /** Describes each window of the rule, and changes nothing. */
  async info(limit: Limit, options: ReadOptions = {}): Promise<WindowInfo[]> {
    const read = (reply: object[]) => reply.map(readWindow);
    return this.#connection.send(this.#infoCommand(limit, options), read);
  }

  /** Bans a key, or lifts its ban with `"0s"`. It gives the milliseconds left of an earlier ban. */
  async ban(key: string, length: Duration, options: ReadOptions = {}): Promise<number> {
    checkOptions("options", options, ["at"]);
    const args = [this.#connection.fullKey(key), duration("length", length), ...callWords(options)];
    return this.#connection.send(["sw.ban", ...args], Number);
  }

  /** Forgets a key's usage and ban. */
  reset(key: string): Promise<void> {
    return this.#connection.reset(key);
  }

  /** The most-denied keys of all primaries, by their full names. It needs the `@admin` ACL. */
  async top(count = 10): Promise<{ key: string; denials: number }[]> {
    const command: Command = ["sw.top", text("count", count)];
    return (await this.#connection.sendToPrimaries<[string, unknown]>(command))
      .map(([key, denials]) => ({ key, denials: Number(denials) }))
      .sort((a, b) => b.denials - a.denials)
      .slice(0, count);
  }

  #infoCommand(limit: Limit, options: ReadOptions): Command {
    const words = readWords(limit, options);
    return ["sw.info", this.#connection.fullKey(limit.key), ...words];
  }

  async #admit(limits: Limits, options: WaitOptions): Promise<Decision> {
    const decision = await this.wait(limits, options);
    if (!decision.allowed) throw new DeniedError(decision);
    return decision;
  }

  #release(limits: readonly LimitState[]): Promise<void> {
    return this.#settleAll(limits, () => 0);
  }

  async #settleAll(
    limits: readonly LimitState[],
    unitsOf: (limit: LimitState) => number | undefined,
  ): Promise<void> {
    await Promise.all(
      limits.map(async (limit) => {
        const units = unitsOf(limit);
        if (limit.receipt === null || units === undefined) return;
        await this.settle(limit.key, limit.receipt, units);
      }),
    );
  }
}

/** Like `finally`, except that a failed cleanup does not hide the work's own error. */
async function withCleanup<Result>(
  work: () => Result | Promise<Result>,
  cleanup: () => Promise<void>,
): Promise<Result> {
  let result: Result;
  try {
    result = await work();
  } catch (error) {
    await cleanup().catch(() => {});
    throw error;
  }
  await cleanup();
  return result;
}
