import { randomBytes } from "node:crypto";

import { invalid, MAX_TIMER_MS, text } from "./checks.js";
import { Deadlines } from "./deadlines.js";
import { type Command, type Driver, driverFor, type RedisClient, type Word } from "./drivers.js";
import { classify, UnavailableError } from "./errors.js";

export interface ConnectionOptions {
  /** Goes before every key, after the client's own `keyPrefix`. */
  prefix?: string;
  /** How long a call may take before it fails with `UnavailableError`. The default is 2,000. */
  timeoutMs?: number;
}

export const CONNECTION_OPTIONS = ["prefix", "timeoutMs"] as const;

const processId = randomBytes(9).toString("base64url");
let idCount = 0;

/** An ID for one charge. It makes a resend free, and is the charge's receipt. */
export function newId(): string {
  return processId + idCount++;
}

/** The user's client, with key prefixes, a deadline for each call and typed errors. */
export class Connection {
  readonly #client: RedisClient;
  readonly #driver: Driver;
  readonly #prefix: string;
  readonly #timeoutMs: number;
  readonly #deadlines: Deadlines;
  #timedOut = false;

  constructor(client: RedisClient, { prefix = "", timeoutMs = 2000 }: ConnectionOptions) {
    if (!(timeoutMs >= 1 && timeoutMs <= MAX_TIMER_MS)) {
      throw invalid("timeoutMs", `from 1 to ${MAX_TIMER_MS}`, timeoutMs);
    }
    this.#client = client;
    this.#driver = driverFor(client);
    this.#prefix = text("prefix", prefix);
    this.#timeoutMs = Number(timeoutMs);
    this.#deadlines = new Deadlines(this.#timeoutMs);
  }

  /** The key as the server knows it. */
  fullKey(key: string): Word {
    const { keyPrefix = "" } = this.#driver;
    const rest = this.#prefix + text("key", key);
    return typeof keyPrefix === "string"
      ? keyPrefix + rest
      : Buffer.concat([keyPrefix, Buffer.from(rest)]);
  }

  /** The client cannot take back a call that timed out: `undo` gets its result, if one comes. */
  send<Reply, Result>(
    command: Command,
    read: (reply: Reply) => Result,
    undo?: (result: Result) => Promise<unknown>,
  ): Promise<Result> {
    return this.#withDeadline(() => this.#driver.send(command) as Promise<Reply>, read, undo);
  }

  sendToPrimaries<Row>(command: Command): Promise<Row[]> {
    const call = () => this.#driver.sendToPrimaries(command);
    return this.#withDeadline(call, (replies) => replies.flat() as Row[]);
  }

  async settle(key: string, receipt: string, units: number): Promise<number | null> {
    const args = [this.fullKey(key), text("receipt", receipt), text("units", units)];
    return this.send(["sw.settle", ...args], (held) => (held === null ? null : Number(held)));
  }

  async reset(key: string): Promise<void> {
    // Lifting a ban is refused on a key that is not a limiter's, which must not be deleted.
    await this.send(["sw.ban", this.fullKey(key), "0"], Number);
    await this.#withDeadline(() => this.#client.del(this.#prefix + key), Number);
  }

  #withDeadline<Reply, Result>(
    call: () => Promise<Reply>,
    read: (reply: Reply) => Result,
    undo?: (result: Result) => Promise<unknown>,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      // In a long outage, calls would pile up in the client's queue and all arrive at once.
      this.#timedOut &&= !this.#driver.isConnected();
      if (this.#timedOut) throw new UnavailableError("Redis is unavailable: not connected.");

      // A call that is alone goes at once.
      if (this.#deadlines.isWaiting) this.#driver.gather?.();
      const pending = call();
      const deadline = this.#deadlines.start(() => {
        this.#timedOut = true;
        reject(new UnavailableError(`Redis is unavailable: no reply in ${this.#timeoutMs} ms.`));
        // The caller has its error. If undoing fails too, the charge ages out.
        pending.then((reply) => undo?.(read(reply))).catch(() => {});
      });
      pending.then(
        (reply) => {
          this.#deadlines.cancel(deadline);
          this.#timedOut = false; // node-redis can reply before it says that it is ready.
          try {
            resolve(read(reply));
          } catch (cause) {
            reject(new Error("sliding-window: the server's reply is not the module's.", { cause }));
          }
        },
        (error: Error) => {
          this.#deadlines.cancel(deadline);
          reject(classify(error));
        },
      );
    });
  }
}
