import { setTimeout as sleep } from "node:timers/promises";

import { type Decision, DeniedError } from "./decision.js";
import { MAX_TIMER_MS } from "./timers.js";

/** Renews a lease three times a window, and signals when it can no longer be counted on. */
export class Renewal {
  readonly #lost = new AbortController();
  readonly #stopped = new AbortController();
  readonly #windowMs: number;
  readonly #running: Promise<void>;
  #expiry: NodeJS.Timeout | undefined;
  #lastError: unknown;

  constructor(windowMs: number, renew: () => Promise<Decision>) {
    this.#windowMs = Math.min(MAX_TIMER_MS, windowMs);
    this.#expireIn(this.#windowMs);
    this.#running = this.#run(renew);
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Waits for a renewal in flight, which would take the lease again after its release. */
  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#running;
    clearTimeout(this.#expiry);
  }

  async #run(renew: () => Promise<Decision>): Promise<void> {
    const signal = this.#stopped.signal;
    while (!signal.aborted && !this.lost.aborted) {
      try {
        await sleep(this.#windowMs / 3, undefined, { signal });
        if (this.lost.aborted) return;
        const sentAt = performance.now();
        const decision = await renew();
        if (decision.allowed) this.#expireIn(this.#windowMs - (performance.now() - sentAt));
        else this.#lost.abort(new DeniedError(decision));
      } catch (error) {
        // The lease holds until its window ends, so the next renewal may yet save it.
        this.#lastError = error;
      }
    }
  }

  #expireIn(ms: number): void {
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(
      () => {
        this.#lost.abort(
          new Error("The lease was not renewed in time.", { cause: this.#lastError }),
        );
      },
      Math.max(ms, 0),
    );
  }
}
