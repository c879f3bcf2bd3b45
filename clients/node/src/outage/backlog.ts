import { UnavailableError } from "../errors.js";
import { doze, RETRY_MS } from "../timers.js";
import type { Command } from "../transport/driver.js";

const MAX_KEPT = 10_000;
const KEPT_MS = 10 * 60_000;

/** For a settlement's ID. It outlasts the time for which the settlement can be sent again. */
export const SETTLEMENT_FOR = "15m";

/** The subject of a settlement that the caller makes by ID. */
export function subjectOf(charges: readonly { key: string; id: string }[]): string {
  return JSON.stringify(charges.map(({ key, id }) => [String(key), String(id)]));
}

/**
 * The give-backs and settlements that an outage has held up. A command's `subject` stands for the
 * charges that it sets, so that a later command replaces an earlier one.
 */
export class Backlog {
  /** By subject, oldest first. */
  readonly #kept = new Map<unknown, { command: Command; keptAt: number }>();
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
  async deliver(command: Command, subject: unknown = command): Promise<void> {
    this.forget(subject);
    if (!(await this.#try(command))) this.keep(command, subject);
  }

  keep(command: Command, subject: unknown = command): void {
    this.forget(subject);
    this.#kept.set(subject, { command, keptAt: performance.now() });
    if (this.#kept.size > MAX_KEPT) {
      this.#drop(this.#kept.keys().next().value, `${MAX_KEPT} newer ones are waiting.`);
    }
    if (!this.#isRetrying) void this.#retry();
  }

  forget(subject: unknown): void {
    this.#kept.delete(subject);
  }

  /** Tries each one once. */
  async flush(): Promise<void> {
    await Promise.all(
      [...this.#kept].map(async ([subject, entry]) => {
        if (performance.now() - entry.keptAt > KEPT_MS) {
          this.#drop(subject, "it waited for ten minutes.");
        } else if ((await this.#try(entry.command)) && this.#kept.get(subject) === entry) {
          this.forget(subject);
        }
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

  #drop(subject: unknown, reason: string): void {
    this.forget(subject);
    this.#onDrop(reason);
  }
}
