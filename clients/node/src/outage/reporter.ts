import { type Outage, outages } from "../transport/server.js";

const QUIET_MS = 10_000;

export interface OutageEvent {
  /** The server's address, or a name for the group that it is in. */
  server: string;
  /** What started the outage. */
  error: Error;
  /** False when the outage starts, and true when the server is back. */
  ended: boolean;
}

export interface ReportOptions {
  /** Told when a call first meets a server's outage, and when that outage ends. */
  onOutageChange?: (event: OutageEvent) => unknown;
  /** Gets the same news as text, and that of dropped settlements. The default is `console.error`. */
  log?: (message: string) => void;
}

/** Counts and tells of what goes wrong, without a line for each call. */
export class Reporter {
  outages = 0;
  dropped = 0;
  readonly #options: ReportOptions;
  readonly #effect: string;
  readonly #seen = new WeakSet<Outage>();
  readonly #warnedAt = new Map<string, number>();

  /** `effect` says what becomes of calls in an outage. */
  constructor(options: ReportOptions, effect: string) {
    this.#options = options;
    this.#effect = effect;
  }

  unavailable(error: Error): void {
    const outage = outages.get(error);
    if (!outage) return this.warn(`a call was refused, and ${this.#effect}.`, error.message);
    if (this.#seen.has(outage)) return;
    this.#seen.add(outage);
    this.outages++;
    const { server } = outage;
    const tell = (ended: boolean, message: string) => {
      this.#log(message);
      void this.#shielded(() => this.#options.onOutageChange?.({ server, error, ended }));
    };
    tell(false, `${server} is out, and ${this.#effect}. ${error.message}`);
    void outage.ended.then((isBack) => isBack && tell(true, `${server} is back.`));
  }

  drop(reason: string): void {
    this.dropped++;
    this.warn("a settlement or give-back was dropped:", reason);
  }

  /** Logs each kind of warning at most once in ten seconds. */
  warn(kind: string, detail: string): void {
    if (performance.now() - (this.#warnedAt.get(kind) ?? -Infinity) < QUIET_MS) return;
    this.#warnedAt.set(kind, performance.now());
    this.#log(`${kind} ${detail}`);
  }

  #log(message: string): void {
    void this.#shielded(() => (this.#options.log ?? console.error)(`sliding-window: ${message}`));
  }

  /** A callback's own fault must not change a decision, or end the process in an outage. */
  async #shielded(callback: () => unknown): Promise<void> {
    try {
      await callback();
    } catch (error) {
      console.error(error);
    }
  }
}
