import type { Window } from "../rule.js";

/** A key with more entries than this has them merged into `BUCKETS`, which forgets their IDs. */
const MAX_ENTRIES = 256;
const BUCKETS = 100;
/** In entries, of about 100 bytes each. */
const MAX_SIZE = 200_000;

export interface Entry {
  at: number;
  units: number;
  id?: string;
}

/** One key's charges, oldest first. */
export class Log {
  entries: Entry[] = [];
  /** What the counts last took it to weigh. */
  size = 0;
  #longestMs = 0;

  counted({ ms }: Window, now: number): Entry[] {
    return this.entries.filter(({ at }) => at > now - ms);
  }

  find(id: string | undefined, now: number): Entry | undefined {
    return this.entries.find((entry) => entry.id === id && id && entry.at > now - this.#longestMs);
  }

  /** Adds a charge, in place of any earlier one with its ID. */
  put(entry: Entry, windows: readonly Window[]): void {
    this.#longestMs = Math.max(this.#longestMs, ...windows.map(({ ms }) => ms));
    const oldest = entry.at - this.#longestMs;
    this.entries = this.entries.filter(({ at, id }) => at > oldest && id !== entry.id);
    if (this.entries.length >= MAX_ENTRIES) this.#merge();
    if (entry.units === 0) return;
    this.entries.splice(this.entries.findLastIndex(({ at }) => at <= entry.at) + 1, 0, entry);
  }

  /** Units move only to a later stamp, so no window admits more for it. */
  #merge(): void {
    const buckets = new Map<number, Entry>();
    for (const { at, units } of this.entries) {
      const bucket = Math.floor((at * BUCKETS) / this.#longestMs);
      buckets.set(bucket, { at, units: units + (buckets.get(bucket)?.units ?? 0) });
    }
    this.entries = [...buckets.values()];
  }
}

/** The logs that stand in for a server's keys. The least recently used are forgotten. */
export class LocalCounts {
  readonly #logs = new Map<string, Log>();
  #size = 0;

  /** Takes a key's log out, to be handed to `keep` when it has been used. */
  take(key: string): Log {
    const log = this.#logs.get(key) ?? new Log();
    if (this.#logs.delete(key)) this.#size -= log.size;
    return log;
  }

  keep(key: string, log: Log): void {
    if (log.entries.length === 0) return;
    this.take(key);
    log.size = log.entries.length + 3 + Math.floor(key.length / 50);
    this.#logs.set(key, log);
    this.#size += log.size;
    if (this.#size <= MAX_SIZE) return;
    // In a batch, since finding a Map's first key takes longer with each one that was deleted.
    for (const oldest of this.#logs.keys()) {
      if (this.#size <= MAX_SIZE * 0.9) break;
      this.take(oldest);
    }
  }
}
