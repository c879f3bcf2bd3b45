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
  renew?: boolean;
  buckets?: number;
  weighted?: boolean;
  fixed?: boolean;
  /** Where `fixed` periods are counted from, as a date or Unix milliseconds. */
  from?: Date | number;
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
}

/** Gives the words that follow an option's keyword, or nothing to leave the option out. */
type Encoder = (name: string, value: unknown) => string[] | undefined;
type Grammar<Options> = { [Name in keyof Options]-?: Encoder };

const word: Encoder = (name, value) => [text(name, value)];
const span: Encoder = (name, value) => [duration(name, value)];
const time: Encoder = (name, value) => word(name, value instanceof Date ? value.getTime() : value);
const flag: Encoder = (name, value) => {
  if (typeof value !== "boolean") throw invalid(name, "true or false", value);
  return value ? [] : undefined;
};

const READ_LIMIT = {
  cost: word,
  buckets: word,
  weighted: flag,
  fixed: flag,
  from: time,
  scores: word,
};
const CHARGE_LIMIT: Grammar<Omit<Limit, "key" | "rule">> = {
  ...READ_LIMIT,
  id: word,
  renew: flag,
  packed: flag,
  ban: span,
  after: word,
  shadow: flag,
  name: word,
};
const READ_CALL: Grammar<ReadOptions> = { at: time };
const CHARGE_CALL: Grammar<ChargeOptions> = { ...READ_CALL, force: flag, reserve: span };
const LIMIT_OPTIONS = ["key", "rule", ...Object.keys(CHARGE_LIMIT)];

function encode(grammar: Record<string, Encoder>, options: object): string[] {
  const words = [];
  for (const [name, encoder] of Object.entries(grammar)) {
    const value = (options as Record<string, unknown>)[name];
    const rest = value === undefined ? undefined : encoder(name, value);
    if (rest) words.push(name.toUpperCase(), ...rest);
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
export function listOf(limits: Limit | readonly Limit[]): Limit[] {
  const list = [limits].flat();
  if (list.length === 0) throw invalid("limits", "at least one limit", limits);
  for (const limit of list) checkOptions("limit", limit, LIMIT_OPTIONS);
  return list;
}

/** What follows a key in a charge. */
export function limitWords(limit: Limit): string[] {
  return [...ruleWords(limit.rule), ...encode(CHARGE_LIMIT, limit)];
}

/** What follows the last limit in a charge. */
export function callWords(options: ChargeOptions): string[] {
  checkOptions("options", options, Object.keys(CHARGE_CALL));
  return encode(CHARGE_CALL, options);
}

/** What follows the key in a read. The options that only a charge has are left out. */
export function readWords(limit: Limit, options: ReadOptions): string[] {
  checkOptions("limit", limit, LIMIT_OPTIONS);
  checkOptions("options", options, Object.keys(READ_CALL));
  return [...ruleWords(limit.rule), ...encode(READ_LIMIT, limit), ...encode(READ_CALL, options)];
}
