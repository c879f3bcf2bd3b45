import { UnavailableError } from "../errors.js";
import { doze, RETRY_MS } from "../timers.js";
import type { Command } from "../transport/driver.js";

const MAX_KEPT = 10_000;
const KEPT_MS = 10 * 60_000;

/** For a settlement's ID. It outlasts the time for which the settlement can be sent again. */
export const SETTLEMENT_FOR = "15m";

/** The give-backs and settlements that an outage has held up. */
export class Backlog {
  /** When each was first kept, oldest first. */
  readonly #kept = new Map<Command, number>();
  readonly #send: (command: Command) => Promise<unknown>;
  readonly #onDrop: (reason: string) => void;
  #isRetrying = false;

  constructor(send: (command: Command) => Promise<unknown>, onDrop: (reason: string) => void) {
    this.#send = send;
    this.#onDrop = onDrop;
  }

  get size(): number {
    return this.#kept.size;
  }

  /** Sends a command now, and keeps it if the server is out. It never rejects. */
  async deliver(command: Command): Promise<void> {
    if (!(await this.#try(command))) this.keep(command);
  }

  keep(command: Command): void {
    this.#kept.set(command, performance.now());
    if (this.#kept.size > MAX_KEPT) {
      this.#drop(this.#kept.keys().next().value!, `${MAX_KEPT} newer ones are waiting.`);
    }
    if (!this.#isRetrying) void this.#retry();
  }

  /** For a command that a newer one replaces. */
  forget(command: Command): void {
    this.#kept.delete(command);
  }

  /** Tries each one once. */
  async flush(): Promise<void> {
    await Promise.all(
      [...this.#kept].map(async ([command, keptAt]) => {
        if (performance.now() - keptAt > KEPT_MS) this.#drop(command, "it waited for ten minutes.");
        else if (await this.#try(command)) this.#kept.delete(command);
      }),
    );
  }

  async #retry(): Promise<void> {
    this.#isRetrying = true;
    while (this.#kept.size > 0) {
      await doze(RETRY_MS);
      await this.flush();
    }
    this.#isRetrying = false;
  }

  /** Gives false if the command is worth sending again. */
  async #try(command: Command): Promise<boolean> {
    try {
      await this.#send(command);
    } catch (error) {
      if (error instanceof UnavailableError) return false;
      this.#onDrop((error as Error).message);
    }
    return true;
  }

  #drop(command: Command, reason: string): void {
    this.#kept.delete(command);
    this.#onDrop(reason);
  }
}
