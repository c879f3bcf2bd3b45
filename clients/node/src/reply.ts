import type { Limit } from "./request.js";

/** What a charge and a read both say about a window. */
export interface Usage {
  limit: number;
  windowMs: number;
  used: number;
  remaining: number;
  /** Until the cost fits, or its booked turn comes. `Infinity` is never. */
  waitMs: number;
  /** Until `used` next falls. */
  nextMs: number;
  /** Until `used` is 0. */
  resetMs: number;
  bannedMs: number;
}

export interface WindowInfo extends Usage {
  store: "zset" | "hash" | "packed" | "none";
  /** The whole rule, as one word. */
  rule: string;
  algorithm: string;
  /** What is left of the key's override, or 0. */
  overrideMs: number;
}

/** One limit right after a call. With several windows, this describes the tightest. */
export interface LimitState extends Usage {
  key: string;
  name: string | undefined;
  shadow: boolean;
  /** The verdict on the whole call. */
  allowed: boolean;
  /** This limit, by itself, had no room for the cost or was banned. */
  over: boolean;
  /** The ID had been charged before. */
  repeat: boolean;
  /** For `settle`. It is null if nothing was charged. */
  receipt: string | null;
  /** For `weighted` and `fixed`, the usage of the period before this one. */
  previous: number;
  current: number;
  nowMs: number;
}

type Fields = Record<string, unknown>;

const FIELDS = [
  ...["limit", "window_ms", "used", "remaining", "wait_ms", "next_ms", "reset_ms", "banned_ms"],
  ...["allowed", "over", "repeat", "receipt", "previous", "current", "now_ms"],
];

/** Asks for the reply that `readState` reads. */
export const RETURN_STATE = ["RETURN", FIELDS.join()];

function readUsage(fields: Fields): Usage {
  const waitMs = Number(fields.wait_ms);
  return {
    limit: Number(fields.limit),
    windowMs: Number(fields.window_ms),
    used: Number(fields.used),
    remaining: Number(fields.remaining),
    waitMs: waitMs < 0 ? Infinity : waitMs,
    nextMs: Number(fields.next_ms),
    resetMs: Number(fields.reset_ms),
    bannedMs: Number(fields.banned_ms),
  };
}

export function readState({ key, name, shadow = false }: Limit, reply: unknown[]): LimitState {
  const fields: Fields = {};
  FIELDS.forEach((field, index) => (fields[field] = reply[index]));
  return Object.assign(readUsage(fields), {
    key,
    name,
    shadow,
    allowed: Number(fields.allowed) === 1,
    over: Number(fields.over) === 1,
    repeat: Number(fields.repeat) === 1,
    receipt: fields.receipt as string | null,
    previous: Number(fields.previous),
    current: Number(fields.current),
    nowMs: Number(fields.now_ms),
  });
}

/** A map arrives as an object or as a flat array, by client and protocol. */
export function readWindow(reply: object): WindowInfo {
  let fields = reply as Fields;
  if (Array.isArray(reply)) {
    fields = {};
    for (let index = 0; index < reply.length; index += 2) {
      fields[reply[index] as string] = reply[index + 1];
    }
  }
  const { store, rule, algorithm } = fields as Fields & WindowInfo;
  return { ...readUsage(fields), store, rule, algorithm, overrideMs: Number(fields.override_ms) };
}
