// The server reads rules. This is only for what it does not say: the headers' other windows, a
// waiter's time limit, and everything while it is out.
import { invalid } from "./checks.js";
import type { Limit } from "./request.js";

export interface Window {
  limit: number;
  ms: number;
}

const DAY_MS = 86_400_000;
const UNITS: [RegExp, number][] = [
  [/^(s|secs?|seconds?|)$/i, 1000],
  [/^ms$/i, 1],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, DAY_MS],
  [/^(w|weeks?)$/i, 7 * DAY_MS],
  [/^(mos?|months?)$/i, 31 * DAY_MS],
  [/^years?$/i, 366 * DAY_MS],
];
const MAX_CACHED = 1000;
const cache = new Map<string, Window[]>();

/** A duration in milliseconds, or NaN. */
export function millisecondsOf(duration: string): number {
  const parts = duration.trim().split(/(?<=[a-z])\s*(?=[\d.])/i);
  const total = parts.reduce((sum, part) => {
    const [whole, number, name = "?"] = /^([\d.]*)\s*([a-z]*)$/i.exec(part) ?? [];
    const unit = whole && name !== "M" ? UNITS.find(([names]) => names.test(name)) : undefined;
    return sum + Number(number || 1) * (unit?.[1] ?? NaN);
  }, 0);
  return Math.round(total);
}

/** A rule's windows in order. One that is given twice has the lower limit. */
export function windowsOf(rule: Limit["rule"]): Window[] {
  const word = typeof rule === "string" ? rule : `${rule.limit}/${rule.window}`;
  let windows = cache.get(word);
  if (!windows) {
    if (cache.size >= MAX_CACHED) cache.clear();
    cache.set(word, (windows = parse(word)));
  }
  return windows;
}

function parse(word: string): Window[] {
  const limits = new Map<number, number>();
  for (const part of word.replace(/[,;]\s*$/, "").split(/[,;]/)) {
    const [, count, length = ""] = /^\s*(\d+)(?:\.0*)?\s*(?:\/|per)(.*)$/is.exec(part) ?? [];
    const ms = millisecondsOf(length);
    if (!(ms >= 1)) throw invalid("rule", 'a string such as "100/m"', word);
    limits.set(ms, Math.min(Number(count), limits.get(ms) ?? Infinity));
  }
  return [...limits].map(([ms, limit]) => ({ limit, ms }));
}
