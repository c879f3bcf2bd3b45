import type { LimitState } from "./reply.js";
import type { Charge } from "./request.js";
import { windowsOf } from "./rule.js";

/** The largest integer that a structured header field may hold. */
const MAX_FIELD_INTEGER = 999_999_999_999_999;

/** What the headers need to know of a limit, beside the reply. */
export type Asked = Pick<Charge, "rule" | "renew" | "label">;

/** Rounds up, so that a caller who waits this long is never early. */
export function seconds(ms: number): number {
  return Math.ceil(ms / 1000);
}

/** A lease can be released at any time, so its wait is not known. */
export function hasKnownWait({ waitMs }: LimitState, { renew }: Asked): boolean {
  return waitMs < Infinity && !renew;
}

/** The IETF draft's two fields. Keys are private, so are not shown. */
export function rateLimitFields(
  states: readonly LimitState[],
  asked: readonly Asked[],
  isAllowed: boolean,
): Record<string, string> {
  const [policies, items, labels]: [string[], string[], string[]] = [[], [], []];
  states.forEach((state, index) => {
    const limit = asked[index]!;
    const label = limit.label ?? state.name ?? "default";
    const name = labels.includes(label) ? `${label}-${index + 1}` : label;
    labels.push(label);
    if (state.shadow) return;

    const windows = windowsOf(limit.rule);
    const described = { limit: state.limit, ms: state.windowMs };
    const nameOf = (ms: number) => quoted(windows.length > 1 ? `${name}-${length(ms)}` : name);
    for (const window of windows) {
      const { limit, ms } = windows.length > 1 && window.ms !== described.ms ? window : described;
      policies.push(`${nameOf(ms)};q=${Math.min(limit, MAX_FIELD_INTEGER)};w=${seconds(ms)}`);
    }
    if (!isAllowed && state.waitMs === 0) return;
    const until = hasKnownWait(state, limit) ? `;t=${seconds(state.waitMs || state.nextMs)}` : "";
    items.push(`${nameOf(described.ms)};r=${Math.min(state.remaining, MAX_FIELD_INTEGER)}${until}`);
  });
  const fields: Record<string, string> = {};
  if (policies.length > 0) fields["RateLimit-Policy"] = policies.join(", ");
  if (items.length > 0) fields["RateLimit"] = items.join(", ");
  return fields;
}

function length(ms: number): string {
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}

function quoted(name: string): string {
  return `"${name.replace(/["\\]/g, "\\$&")}"`;
}
