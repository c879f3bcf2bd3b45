import { inspect } from "node:util";

/** The most that a limit or a cost can be. */
export const MAX_UNITS = 1e15;

/** What the server takes as a `NAME`. */
export const VALID_NAME = /^[\w.-]{1,64}$/;

export function invalid(name: string, expected: string, value: unknown): TypeError {
  const quoted = inspect(value, { depth: 0, maxStringLength: 60, breakLength: Infinity });
  return new TypeError(`sliding-window: \`${name}\` must be ${expected}, not ${quoted}.`);
}

/** A misspelt option would otherwise be a cost or a ban that silently does not apply. */
export function checkOptions(name: string, options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) throw invalid(name, "an object", options);
  for (const option of Object.keys(options)) {
    if (!known.includes(option) && options[option as keyof object] !== undefined) {
      throw new TypeError(
        `sliding-window: ${inspect(option)} is not an option here. These are: ${known.join(", ")}.`,
      );
    }
  }
}

export function checkFunctions(options: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && typeof value !== "function")
      throw invalid(name, "a function", value);
  }
}

/** Refuses what would turn into "undefined" or "[object Object]", and so be shared by all. */
export function text(name: string, value: unknown): string {
  if (typeof value === "string") return value;
  if (Number.isFinite(value) || typeof value === "bigint") return String(value);
  throw invalid(name, "a string or a number", value);
}

/** A bare number is milliseconds to JavaScript and seconds to the server, so it is refused. */
export function duration(name: string, value: unknown): string {
  if (typeof value === "string" && Number.isNaN(Number(value))) return value;
  if (value === 0 || value === "0") return "0";
  throw invalid(name, 'a duration with its unit, such as "30s" or "500ms"', value);
}
