import { checkFunctions, invalid, text } from "./checks.js";
import { Decision } from "./decision.js";
import { UnavailableError } from "./errors.js";
import { Backlog, subjectOf } from "./outage/backlog.js";
import { type OutagePolicy, POLICIES, Policy } from "./outage/policy.js";
import { Reporter, type ReportOptions } from "./outage/reporter.js";
import { type LimitState, readState, RETURN_STATE } from "./reply.js";
import {
  callWords,
  type Charge,
  type ChargeOptions,
  type Limit,
  limitWords,
  type ReadOptions,
  timeWords,
} from "./request.js";
import { MAX_TIMER_MS } from "./timers.js";
import type { Command, Driver, RedisClient, Word } from "./transport/driver.js";
import { transportFor } from "./transport/index.js";
import type { Call } from "./transport/line.js";
import type { Router } from "./transport/server.js";
import { slotOf } from "./transport/slot.js";

export interface ConnectionOptions extends ReportOptions {
  /** Goes before every key, after the client's own `keyPrefix`. */
  prefix?: string;
  /** What decides while a server is out. With none, calls fail with `UnavailableError`. */
  onOutage?: OutagePolicy;
  /** The part of each limit that `"local"` gives this process: over 0, and at most 1, the default. */
  share?: number;
  /** How long a server may be silent. The default is 250 under `"local"` or `"open"`, else 2,000. */
  timeoutMs?: number;
}

export const CONNECTION_OPTIONS = [
  "prefix",
  "onOutage",
  "share",
  "timeoutMs",
  "onOutageChange",
  "log",
];

export interface Stats {
  /** The outages that calls have met. */
  outages: number;
  /** The settlements and give-backs that are waiting for a server. */
  kept: number;
  /** Those that were given up. */
  dropped: number;
}

const EFFECTS = {
  local: "limits are counted in this process",
  open: "requests are not limited",
  closed: "requests are denied",
  none: "its calls fail",
};

/** The one way to the server, and through its outages, for a limiter, middleware or store. */
export class Connection {
  readonly policy: Policy | undefined;
  readonly backlog: Backlog;
  readonly reporter: Reporter;
  readonly #driver: Driver;
  readonly #router: Router;
  readonly #prefix: string;

  constructor(client: RedisClient, options: ConnectionOptions) {
    const { prefix = "", onOutage, share = 1, onOutageChange, log } = options;
    const { timeoutMs = onOutage === "local" || onOutage === "open" ? 250 : 2000 } = options;
    if (!(timeoutMs >= 1 && timeoutMs <= MAX_TIMER_MS)) {
      throw invalid("timeoutMs", `from 1 to ${MAX_TIMER_MS}`, timeoutMs);
    }
    if (onOutage !== undefined && !POLICIES.includes(onOutage)) {
      throw invalid("onOutage", '"local", "open" or "closed"', onOutage);
    }
    if (!(share > 0 && share <= 1)) throw invalid("share", "over 0 and at most 1", share);
    checkFunctions({ onOutageChange, log });
    [this.#driver, this.#router] = transportFor(client, Number(timeoutMs));
    this.#prefix = text("prefix", prefix);
    const part = onOutage === "local" ? share : 1;
    this.policy = onOutage && new Policy(client, onOutage, part, this.#prefix);
    this.reporter = new Reporter(options, EFFECTS[onOutage ?? "none"]);
    this.backlog = new Backlog(
      (command) => this.send(command),
      (reason) => this.reporter.drop(reason),
    );
  }

  get stats(): Stats {
    const { outages, dropped } = this.reporter;
    return { outages, kept: this.backlog.size, dropped };
  }

  /** The key as the server knows it. */
  fullKey(key: string): Word {
    const { keyPrefix = "" } = this.#driver;
    const rest = this.#prefix + text("key", key);
    return typeof keyPrefix === "string"
      ? keyPrefix + rest
      : Buffer.concat([keyPrefix, Buffer.from(rest)]);
  }

  /** Keys can be charged in one call if this is the same for all. */
  slotOf(key: string): number {
    return this.#driver.isCluster ? slotOf(this.fullKey(key)) : 0;
  }

  /** For a command that no policy can stand in for. */
  send<Reply>(command: Command): Promise<Reply> {
    return this.#reported(this.#router.send({ command }) as Promise<Reply>);
  }

  sendToPrimaries<Reply>(command: Command): Promise<Reply[]> {
    return this.#reported(this.#router.sendToPrimaries(command) as Promise<Reply[]>);
  }

  /** Charges every limit or none. */
  charge(charges: readonly Charge[], options: ChargeOptions): Promise<Decision> {
    const command = this.chargeCommand(charges, options);
    if (options.settle) this.backlog.forget(subjectOf(charges));
    return this.ask(
      command,
      (reply: unknown[][]) => decisionOf(charges, reply),
      (error, call) => this.fallBack(error, call, charges, options),
    );
  }

  /** Repeats a charge that the server has, so an outage neither decides it nor gives it back. */
  async confirm(
    charges: readonly Charge[],
    options: ChargeOptions,
    renew = false,
  ): Promise<Decision> {
    const sent = renew ? charges.map((charge) => ({ ...charge, renew })) : charges;
    return decisionOf(charges, await this.send(this.chargeCommand(sent, options)));
  }

  chargeCommand(charges: readonly Charge[], options: ChargeOptions): Command {
    const command: Command = ["sw.macquire"];
    for (const charge of charges) {
      if (command.length > 1) command.push("AND");
      command.push(this.fullKey(charge.key), ...limitWords(charge));
    }
    command.push(...callWords(options), ...RETURN_STATE);
    return command;
  }

  /** The decision that a charge would get. */
  peek(limit: Limit, options: ReadOptions): Promise<Decision> {
    return this.ask(
      [...this.infoCommand(limit, options), ...RETURN_STATE],
      (reply: unknown[]) => decisionOf([limit], [reply]),
      (error) => this.#policyFor(error).decide([limit], options, true),
    );
  }

  infoCommand(limit: Limit, options: ReadOptions): Command {
    return ["sw.info", this.fullKey(limit.key), ...limitWords(limit), ...timeWords(options)];
  }

  /** Sends a command, and has `standIn` answer if the server is unavailable. */
  ask<Reply, Result>(
    command: Command,
    read: (reply: Reply) => Result,
    standIn: (error: UnavailableError, call: Call) => Result,
  ): Promise<Result> {
    const call = { command };
    return (this.#router.send(call) as Promise<Reply>).then(read, (error) => {
      if (!(error instanceof UnavailableError)) throw error;
      this.reporter.unavailable(error);
      return standIn(error, call);
    });
  }

  /** Has the policy decide a charge that the server did not. It throws `error` if there is none. */
  fallBack(error: Error, call: Call, charges: readonly Charge[], options: ChargeOptions): Decision {
    const decision = this.policy?.decide(charges, options);
    if (options.settle) {
      this.backlog.keep(call.command, subjectOf(charges));
    } else if (call.unansweredOn && !decision?.allowed && !options.force) {
      // The server may yet run the charge. Its caller is turned away, so it must not count.
      for (const { key, id, hasOwnId } of charges) {
        if (hasOwnId) continue;
        // The first copy cannot overtake the charge. The second is for a connection that is lost.
        const giveBack = this.#giveBackCommand(key, id);
        call.unansweredOn.trail(giveBack);
        this.backlog.keep(giveBack);
      }
    }
    if (!decision) throw error;
    return decision;
  }

  /** Settles charges to nothing, now or after an outage. It never rejects. */
  async giveBack(charged: readonly Pick<LimitState, "key" | "receipt">[]): Promise<void> {
    await Promise.all(
      charged.map(async ({ key, receipt }) => {
        if (receipt === null) return;
        this.policy?.settle(key, receipt, 0);
        await this.backlog.deliver(this.#giveBackCommand(key, receipt));
      }),
    );
  }

  /** Rejects if a setting is wrong, but not for an outage. The server stores nothing. */
  async check(charges: readonly Charge[]): Promise<void> {
    const free = charges.map((charge) => ({ ...charge, cost: 0, renew: false }));
    await Promise.all(
      free.map((charge) => this.ask(this.chargeCommand([charge], {}), Boolean, () => false)),
    );
  }

  async reset(key: string, options: ReadOptions = {}): Promise<boolean> {
    const command: Command = ["sw.reset", this.fullKey(key), ...timeWords(options)];
    this.policy?.forget(key);
    return (await this.send(command)) === 1;
  }

  #giveBackCommand(key: string, receipt: string): Command {
    return ["sw.settle", this.fullKey(key), receipt, "0"];
  }

  #policyFor(error: Error): Policy {
    if (!this.policy) throw error;
    return this.policy;
  }

  #reported<Reply>(reply: Promise<Reply>): Promise<Reply> {
    return reply.catch((error) => {
      if (error instanceof UnavailableError) this.reporter.unavailable(error);
      throw error;
    });
  }
}

function decisionOf(limits: readonly Limit[], reply: unknown[][]): Decision {
  const states = limits.map((limit, index) => readState(limit, reply[index]!));
  return new Decision(states, limits, "redis");
}
