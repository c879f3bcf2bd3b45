import { randomBytes } from "node:crypto";

import { checkOptions, duration, invalid, text } from "./checks.js";

/** A duration with its unit, such as `"500ms"`, `"30s"` or `"1h30m"`. */
export type Duration = string;

/** One key and the rule that it is held to. Each option is the command's word of that name. */
export interface Limit {
  key: string;
  /** `"100/m"` or `"10/s,5000/d"`. The object is the `window limit` form, for a script's keys. */
  rule: string | { limit: number; window: Duration };
  cost?: number;
  /** Names the charge, so that your own retries are free too. The default is a new ID. */
  id?: string;
  /** How long the key remembers the ID. */
  for?: Duration;
  renew?: boolean;
  buckets?: number;
  weighted?: boolean;
  fixed?: boolean;
  /** Where `fixed` periods are counted from, as a date or Unix milliseconds. */
  from?: Date | number;
  /** The zone whose calendar `fixed` periods follow, such as `"Asia/Tokyo"` or `"+09:00"`. */
  tz?: string;
  packed?: boolean;
  scores?: "s" | "ms" | "us" | "ns";
  ban?: Duration;
  /** The denial that starts the ban. */
  after?: number;
  shadow?: boolean;
  /** Counts the limit in `INFO sw`, and names it in the response headers. */
  name?: string;
}

export interface ReadOptions {
  /** The call's time, for tests and replays. The default is the server's clock. */
  at?: Date | number;
}

export interface ChargeOptions extends ReadOptions {
  force?: boolean;
  reserve?: Duration;
  /** Sets each limit's `id` to its `cost`, and charges it now if the charge has gone. */
  settle?: boolean;
}

export type Limits<Item = Limit> = Item | readonly Item[];

/** A limit on its way to the server. */
export interface Charge extends Limit {
  id: string;
  /** The ID is the caller's, whose retry is then the same charge. */
  hasOwnId?: boolean;
  /** Its name in a plan. */
  label?: string;
}

/** For an ID that nobody can refund. It only has to outlast a resend or a give-back. */
export const RESEND_FOR = "10s";
/** For an ID whose caller gets the receipt. */
export const RECEIPT_FOR = "1h";

const processId = randomBytes(9).toString("base64url");
let idCount = 0;

/** An ID for one charge. It makes a resend free, and is the charge's receipt. */
export function newId(): string {
  return processId + idCount++;
}

/** Gives a limit an ID that lasts for `life`, unless it has one. A lease's goes with the lease. */
export function chargeOf(limit: Limit, life: Duration): Charge {
  if (limit.id !== undefined) return { ...limit, id: limit.id, hasOwnId: true };
  return { ...limit, id: newId(), for: limit.for ?? (limit.renew ? undefined : life) };
}

/** Adds an option's words to a command. */
type Encoder = (words: unknown[], name: string, value: unknown) => void;
type Grammar<Options> = { [Name in keyof Options]-?: Encoder };

const valued =
  (read: (name: string, value: unknown) => string): Encoder =>
  (words, name, value) =>
    words.push(name, read(name, value));
const word = valued(text);
const span = valued(duration);
const time = valued((name, value) => text(name, value instanceof Date ? value.getTime() : value));
const flag: Encoder = (words, name, value) => {
  if (typeof value !== "boolean") throw invalid(name, "true or false", value);
  if (value) words.push(name);
};

const LIMIT: Grammar<Omit<Limit, "key" | "rule">> = {
  cost: word,
  id: word,
  for: span,
  renew: flag,
  buckets: word,
  weighted: flag,
  fixed: flag,
  from: time,
  tz: word,
  packed: flag,
  scores: word,
  ban: span,
  after: word,
  shadow: flag,
  name: word,
};
const CALL: Grammar<ChargeOptions> = { at: time, force: flag, reserve: span, settle: flag };
const CALL_OPTIONS = Object.keys(CALL);
export const LIMIT_OPTIONS = ["key", "rule", ...Object.keys(LIMIT)];

function encode(words: string[], grammar: Record<string, Encoder>, options: object): string[] {
  for (const name of Object.keys(options)) {
    const value: unknown = options[name as keyof object];
    if (value !== undefined) grammar[name]?.(words, name, value);
  }
  return words;
}

function ruleWords(rule: Limit["rule"]): string[] {
  if (typeof rule === "string") return [rule];
  if (typeof rule !== "object") throw invalid("rule", 'a string such as "100/m"', rule);
  checkOptions("rule", rule, ["limit", "window"]);
  return [duration("window", rule.window), text("limit", rule.limit)];
}

/** One limit or several as a list, with their options' names checked. */
export function listOf<Item extends Limit>(limits: Limits<Item>, known = LIMIT_OPTIONS): Item[] {
  const list = (Array.isArray(limits) ? limits : [limits]) as Item[];
  if (list.length === 0) throw invalid("limits", "at least one limit", limits);
  for (const limit of list) checkOptions("limit", limit, known);
  return list;
}

/** What follows a key in a charge or a read. */
export function limitWords(limit: Limit): string[] {
  return encode(ruleWords(limit.rule), LIMIT, limit);
}

/** What follows the last limit in a charge. */
export function callWords(options: ChargeOptions, known = CALL_OPTIONS): string[] {
  checkOptions("options", options, known);
  return encode([], CALL, options);
}

/** The options of a call that takes only a time. */
export function timeWords(options: ReadOptions): string[] {
  return callWords(options, ["at"]);
}
