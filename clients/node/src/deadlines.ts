import { performance } from "node:perf_hooks";

export interface Deadline {
  readonly dueAt: number;
  /** Cleared when the call ends in time. */
  expire: (() => void) | undefined;
  next: Deadline | undefined;
}

/**
 * Times out the calls of one connection. A timer for each call would make the stores slower than
 * the stock ones. All calls have the same timeout, so they share a queue and one timer.
 */
export class Deadlines {
  readonly #timeoutMs: number;
  #oldest: Deadline | undefined;
  #newest: Deadline | undefined;
  #isTimerSet = false;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Whether any call is under way. */
  get isWaiting(): boolean {
    return this.#oldest !== undefined;
  }

  start(expire: () => void): Deadline {
    const deadline = { dueAt: performance.now() + this.#timeoutMs, expire, next: undefined };
    if (this.#oldest) this.#newest!.next = deadline;
    else this.#oldest = deadline;
    this.#newest = deadline;
    if (!this.#isTimerSet) this.#checkIn(this.#timeoutMs);
    return deadline;
  }

  cancel(deadline: Deadline): void {
    deadline.expire = undefined;
    while (this.#oldest && !this.#oldest.expire) {
      const ended = this.#oldest;
      this.#oldest = ended.next;
      ended.next = undefined; // Or one that awaits a full collection keeps all later ones alive.
    }
  }

  #checkIn(ms: number): void {
    this.#isTimerSet = true;
    // The client's socket, not this timer, keeps the process alive.
    setTimeout(() => this.#check(), ms).unref();
  }

  #check(): void {
    const now = performance.now();
    while (this.#oldest && this.#oldest.dueAt <= now) {
      this.#oldest.expire?.();
      this.cancel(this.#oldest);
    }
    this.#isTimerSet = false;
    if (this.#oldest) this.#checkIn(this.#oldest.dueAt - now);
  }
}
