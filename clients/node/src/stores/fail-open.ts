export interface LogOptions {
  /** Told when requests pass without a limit. The default is `console.error`. */
  log?: (message: string) => void;
}

const QUIET_MS = 10_000;

/** Gives a function that logs why a request passed unlimited, at most once in ten seconds. */
export function failOpenLog({ log = console.error }: LogOptions): (error: Error) => void {
  let loggedAt = -Infinity;
  return (error) => {
    if (performance.now() - loggedAt < QUIET_MS) return;
    loggedAt = performance.now();
    log(`sliding-window: failing open, so requests are not limited. ${error.message}`);
  };
}
