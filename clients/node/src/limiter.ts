import { checkOptions, duration, invalid, text } from "./checks.js";
import {
  Connection,
  CONNECTION_OPTIONS,
  type ConnectionOptions,
  type Stats,
} from "./connection.js";
import { type Decision, DeniedError } from "./decision.js";
import { Hold, type HoldLimit, limitOf } from "./hold.js";
import { subjectOf } from "./outage/backlog.js";
import { costOf } from "./outage/policy.js";
import { readWindow, type WindowInfo } from "./reply.js";
import {
  type Charge,
  chargeOf,
  type ChargeOptions,
  type Duration,
  type Limit,
  LIMIT_OPTIONS,
  type Limits,
  listOf,
  type ReadOptions,
  RECEIPT_FOR,
  timeWords,
} from "./request.js";
import type { Command, RedisClient } from "./transport/driver.js";
import { Waiter, type WaitOptions } from "./wait.js";

export interface LimiterOptions extends ConnectionOptions {
  /** How long a charge can be settled by the ID that the limiter made. The default is `"1h"`. */
  receiptsFor?: Duration;
}

export type Estimate = Pick<Hold, "decision" | "signal" | "used">;
export type Lease = Pick<Hold, "decision" | "signal">;

const HOLD_OPTIONS = [...LIMIT_OPTIONS, "lease"];

/** The module's commands, with your own client's settings. */
export class Limiter {
  readonly #connection: Connection;
  readonly #receiptsFor: Duration;

  constructor(client: RedisClient, options: LimiterOptions = {}) {
    checkOptions("options", options, [...CONNECTION_OPTIONS, "receiptsFor"]);
    this.#connection = new Connection(client, options);
    this.#receiptsFor = duration("receiptsFor", options.receiptsFor ?? RECEIPT_FOR);
  }

  get stats(): Stats {
    return this.#connection.stats;
  }

  /** Charges every limit or none, in one round trip. */
  async charge(limits: Limits, options: ChargeOptions = {}): Promise<Decision> {
    const list = listOf(limits);
    // With a new ID, it would be a second charge.
    if (options?.settle && list.some(({ id, cost }) => id === undefined || cost === undefined)) {
      throw invalid("settle", "given with each limit's `id` and `cost`", limits);
    }
    return this.#connection.charge(this.#charges(list), options);
  }

  /** Like `charge`, for a caller that only needs a yes or a no. */
  async allow(limits: Limits, options?: ChargeOptions): Promise<boolean> {
    return (await this.charge(limits, options)).allowed;
  }

  /** Waits up to `maxWait` for room, and charges it. A denial returns as soon as it is certain. */
  async wait(limits: Limits, options: WaitOptions): Promise<Decision> {
    return new Waiter(this.#connection, this.#charges(listOf(limits)), options).run();
  }

  /** Charges estimates and leases together, until the hold ends. A denial throws `DeniedError`. */
  async hold(limits: Limits<HoldLimit>, options: WaitOptions = {}): Promise<Hold> {
    const list = listOf(limits, HOLD_OPTIONS);
    const waiter = new Waiter(this.#connection, this.#charges(list.map(limitOf)), options);
    const decision = await waiter.run();
    if (!decision.allowed) throw new DeniedError(decision);
    const isLease = list.map(({ lease }) => lease === true);
    return new Hold(this.#connection, decision, waiter.charges, isLease);
  }

  /** Runs `work` inside a hold, which ends even if it throws. */
  async spend<Result>(
    limits: Limits<HoldLimit>,
    work: (estimate: Estimate) => Result | Promise<Result>,
    options?: WaitOptions,
  ): Promise<Result> {
    const hold = await this.hold(limits, options);
    try {
      return await work(hold);
    } finally {
      await hold.end();
    }
  }

  /** Like `spend`, with every limit a lease. */
  async lease<Result>(
    limits: Limits,
    work: (lease: Lease) => Result | Promise<Result>,
    options?: WaitOptions,
  ): Promise<Result> {
    const leases = listOf(limits).map((limit) => ({ ...limit, lease: true }));
    return this.spend(leases, work, options);
  }

  /**
   * Sets a charge to exactly `units`; 0 refunds it all. It gives the units held before, or null
   * if the key no longer has the charge. In an outage it is kept, and rejects only with no policy.
   */
  async settle(
    key: string,
    receipt: string,
    units: number,
    options: ReadOptions = {},
  ): Promise<number | null> {
    const words = [text("receipt", receipt), text("units", units), ...timeWords(options)];
    const command: Command = ["sw.settle", this.#connection.fullKey(key), ...words];
    const { policy, backlog } = this.#connection;
    const local = policy?.settle(key, receipt, costOf({ cost: units }));
    const subject = subjectOf([{ key, id: receipt }]);
    backlog.forget(subject);
    return this.#connection.ask(
      command,
      (held: number | null) => held ?? local ?? null,
      (error) => {
        backlog.keep(command, subject);
        if (!policy) throw error;
        return local ?? null;
      },
    );
  }

  /** Says whether a charge would pass, and changes nothing. */
  async peek(limit: Limit, options: ReadOptions = {}): Promise<Decision> {
    checkOptions("limit", limit, LIMIT_OPTIONS);
    return this.#connection.peek(limit, options);
  }

  /** Describes each window of a limit's rule, and changes nothing. */
  info(limit: Limit, options?: ReadOptions): Promise<WindowInfo[]>;
  /** Describes a key by the rule of its latest charge. A missing key gives null. */
  info(key: string, options?: ReadOptions): Promise<WindowInfo[] | null>;
  async info(limit: Limit | string, options: ReadOptions = {}): Promise<WindowInfo[] | null> {
    const connection = this.#connection;
    let command: Command;
    if (typeof limit === "object") {
      checkOptions("limit", limit, LIMIT_OPTIONS);
      command = connection.infoCommand(limit, options);
    } else {
      command = ["sw.info", connection.fullKey(limit), ...timeWords(options)];
    }
    return (await connection.send<object[] | null>(command))?.map(readWindow) ?? null;
  }

  /** Bans a key, or lifts its ban with `"0s"`. It gives the milliseconds left of an earlier ban. */
  async ban(key: string, length: Duration, options: ReadOptions = {}): Promise<number> {
    return this.#send("sw.ban", key, duration("length", length), ...timeWords(options));
  }

  /** Gives a key other limits for a time. It gives the milliseconds left of an earlier override. */
  async override(
    key: string,
    length: Duration,
    rule: string,
    options: ReadOptions = {},
  ): Promise<number> {
    const words = [duration("length", length), text("rule", rule), ...timeWords(options)];
    return this.#send("sw.override", key, ...words);
  }

  /** Ends a key's override, and gives the milliseconds that it had left. */
  async liftOverride(key: string, options: ReadOptions = {}): Promise<number> {
    return this.#send("sw.override", key, "0", ...timeWords(options));
  }

  /** Forgets a key's usage and ban, and keeps its override. It gives false for a missing key. */
  reset(key: string, options?: ReadOptions): Promise<boolean> {
    return this.#connection.reset(key, options);
  }

  /** The most-denied keys of all primaries, by their full names. It needs the `@admin` ACL. */
  async top(count = 10): Promise<{ key: string; denials: number }[]> {
    const command: Command = ["sw.top", text("count", count)];
    return (await this.#connection.sendToPrimaries<[string, number][]>(command))
      .flat()
      .map(([key, denials]) => ({ key, denials }))
      .sort((a, b) => b.denials - a.denials)
      .slice(0, count);
  }

  /** For start-up. It rejects if a setting or one of `limits` is wrong, but not for an outage. */
  async check(limits: Limits = { key: "start-up", rule: "1/s" }): Promise<void> {
    await this.#connection.check(this.#charges(listOf(limits)));
  }

  /** For shutdown. It tries the kept settlements and give-backs, and gives the number still kept. */
  async flush(): Promise<number> {
    await this.#connection.backlog.flush();
    return this.stats.kept;
  }

  #charges(limits: readonly Limit[]): Charge[] {
    return limits.map((limit) => chargeOf(limit, this.#receiptsFor));
  }

  #send(name: string, key: string, ...words: string[]): Promise<number> {
    return this.#connection.send([name, this.#connection.fullKey(key), ...words]);
  }
}
