import timers from "node:timers";

// Taken at load, or an application's fake timers would leave a socket corked or a call unwatched.
export const { setImmediate, setTimeout, setInterval, clearInterval } = timers;

/** A longer delay makes `setTimeout` fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** How often a server that is out, and a call that was kept, are tried again. */
export const RETRY_MS = 1000;

/** A sleep that does not keep the process alive. */
export function doze(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.max(ms, 0)).unref());
}

export function ignore(): void {}
