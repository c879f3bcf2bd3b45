import { performance } from "node:perf_hooks";

import { isReply } from "../errors.js";
import { clearInterval, ignore, setInterval, setTimeout } from "../timers.js";
import type { Address, Command, Driver, Link } from "./driver.js";

/** A timeout takes at least half this many turns of the event loop, however long each one is. */
const TICKS = 25;
const MAX_TICK_MS = 50;
/** A server that answers, but has fallen this many timeouts behind, is out too. */
const MAX_LAG = 10;
const UPKEEP_MS = 1000;
/** How long a stalled connection stays open, for what was sent on it to be run in order. */
const LINGER_MS = 30_000;

/** One command on its way, which may take several connections. */
export interface Call {
  readonly command: Command;
  /** Its slot is being imported by the node that it goes to. */
  isAsking?: boolean;
  isResent?: boolean;
  /** Where it was written and got no reply. The server may have run it, or may yet. */
  unansweredOn?: Line;
}

export class Timeout extends Error {}

export interface LineSettings {
  driver: Driver;
  address: Address | undefined;
  timeoutMs: number;
}

type Recover = (error: Error, call: Call, line: Line) => unknown;

interface Waiter {
  call: Call;
  idleAt: number;
  resolve: (reply: unknown) => void;
  recover: Recover;
  isAnswered: boolean;
  next: Waiter | undefined;
}

/**
 * One connection, and the calls that await its replies. They time out together, when the server
 * has been silent for too long. So a burst does not time out while its replies keep coming, and
 * no call needs a timer of its own.
 */
export class Line {
  /** Whether a waiting call keeps the process alive. */
  holdsProcess = true;
  readonly #timeoutMs: number;
  readonly #connectMs: number;
  readonly #tickMs: number;
  readonly #closing = new AbortController();
  readonly #upkeep: NodeJS.Timeout;
  /** The waiters are a linked list, which costs a call less than a `Set` does. */
  #oldest: Waiter | undefined;
  #newest: Waiter | undefined;
  #link: Link | undefined;
  #unanswered = 0;
  #isRetired = false;
  #isUsed = false;
  #isWatched = false;
  #hasProgressed = false;
  #silentMs = 0;
  /** The time that the process has had nothing to do but wait. */
  #idleMs = 0;

  constructor({ driver, address, timeoutMs }: LineSettings, connectMs = timeoutMs) {
    this.#timeoutMs = timeoutMs;
    this.#connectMs = connectMs;
    this.#tickMs = Math.min(Math.ceil(timeoutMs / TICKS), MAX_TICK_MS);
    this.#upkeep = setInterval(() => {
      if (this.#link?.hasMoved() || (driver.isClosed() && !this.#isUsed)) this.retire();
      this.#isUsed = false;
    }, UPKEEP_MS).unref();
    const onError = (error: Error) => this.close(error);
    driver
      .open({ address, timeoutMs: connectMs, signal: this.#closing.signal, onError })
      .then((link) => this.#start(link), onError);
  }

  get takesCalls(): boolean {
    return !this.#isRetired;
  }

  /** The connection, once it has been made. */
  get link(): Link | undefined {
    return this.#link;
  }

  /** Gives the reply, or what `recover` makes of an error. A `catch` would cost every call. */
  send(call: Call, recover: Recover): Promise<unknown> {
    return new Promise((resolve) => {
      const waiter = this.#waiterFor(call, resolve, recover);
      if (this.#oldest) {
        this.#newest!.next = waiter;
      } else {
        this.#oldest = waiter;
        this.#hasProgressed = true;
      }
      this.#newest = waiter;
      this.#isUsed = true;
      if (!this.#isWatched) this.#watch();
      if (this.#link) this.#write(this.#link, waiter);
    });
  }

  /** Sends a command behind the calls that timed out, so that it cannot run before them. */
  trail(command: Command): void {
    if (this.#closing.signal.aborted) return;
    this.#write(this.#link!, this.#waiterFor({ command }, ignore, ignore));
  }

  /** Takes no more calls, and closes when those that it has are answered. */
  retire(): void {
    this.#isRetired = true;
    if (this.#unanswered === 0 && !this.#oldest) this.close();
  }

  close(error?: Error): void {
    if (this.#closing.signal.aborted) return;
    if (this.#oldest) this.#fail(error ?? new Error("the connection was closed."));
    this.#isRetired = true;
    clearInterval(this.#upkeep);
    this.#closing.abort();
  }

  #waiterFor(call: Call, resolve: Waiter["resolve"], recover: Recover): Waiter {
    return { call, idleAt: this.#idleMs, resolve, recover, isAnswered: false, next: undefined };
  }

  #start(link: Link): void {
    if (this.#closing.signal.aborted) return;
    this.#link = link;
    this.#hasProgressed = true;
    for (let waiter = this.#oldest; waiter; waiter = waiter.next) this.#write(link, waiter);
  }

  #write(link: Link, waiter: Waiter): void {
    const { command, isAsking } = waiter.call;
    if (isAsking) link.send(["asking"], true).catch(ignore);
    link.send(command, this.#unanswered++ > 0).then(
      (reply) => {
        waiter.resolve(reply);
        this.#answered(waiter);
      },
      (error: Error) => {
        if (!isReply(error)) return this.close(error);
        this.#reject(waiter, error);
        this.#answered(waiter);
      },
    );
  }

  #answered(waiter: Waiter): void {
    waiter.isAnswered = true;
    while (this.#oldest?.isAnswered) this.#shift();
    this.#hasProgressed = true;
    if (--this.#unanswered === 0 && this.#isRetired) this.retire();
  }

  #fail(error: Error): void {
    while (this.#oldest) {
      const waiter = this.#shift();
      if (waiter.isAnswered) continue;
      if (this.#link) waiter.call.unansweredOn = this;
      this.#reject(waiter, error);
    }
  }

  #shift(): Waiter {
    const waiter = this.#oldest!;
    this.#oldest = waiter.next;
    waiter.next = undefined; // Or one that awaits a full collection keeps all later ones alive.
    return waiter;
  }

  #reject(waiter: Waiter, error: Error): void {
    const { call, resolve, recover } = waiter;
    waiter.recover = ignore; // A call that timed out can still get an error as its reply.
    resolve(Promise.resolve().then(() => recover(error, call, this)));
  }

  #watch(): void {
    this.#isWatched = true;
    const [startedAt, idleAt] = [performance.now(), performance.nodeTiming.idleTime];
    const timer = setTimeout(() => {
      // A tick that comes late measures a pause of this process, in which no reply could be read.
      const elapsed = Math.min(performance.now() - startedAt, 2 * this.#tickMs);
      this.#idleMs += Math.min(performance.nodeTiming.idleTime - idleAt, elapsed);
      this.#silentMs = this.#hasProgressed ? 0 : this.#silentMs + elapsed;
      this.#hasProgressed = this.#isWatched = false;
      this.#check();
    }, this.#tickMs);
    if (!this.holdsProcess) timer.unref();
  }

  #check(): void {
    const oldest = this.#oldest;
    if (!oldest) return;
    const limitMs = this.#link ? this.#timeoutMs : this.#connectMs;
    const lagMs = this.#idleMs - oldest.idleAt;
    if (this.#silentMs < limitMs && lagMs < MAX_LAG * this.#connectMs) return this.#watch();
    this.#fail(new Timeout(`no ${this.#link ? "reply" : "connection"} in ${limitMs} ms.`));
    this.retire();
    setTimeout(() => this.close(), LINGER_MS).unref();
  }
}
