import { checkOptions, invalid, VALID_NAME } from "../checks.js";
import type { Connection } from "../connection.js";
import { Decision } from "../decision.js";
import type { LimitState } from "../reply.js";
import { type Charge, type Duration, type Limit, LIMIT_OPTIONS, newId } from "../request.js";
import type { Key } from "./caller.js";

/** A value, or a function of the request that gives it, now or later. */
export type OfRequest<Request, Value> = Value | ((request: Request) => Value | Promise<Value>);

export interface PlanRule<Request> extends Omit<Limit, "key" | "id" | "for" | "renew"> {
  /** Who this rule counts, such as the caller's organisation. The default is the request's key. */
  key?: OfRequest<Request, Key>;
}

/** One rule, or several by name, which are charged together or not at all. */
export type Plan<Request> = string | PlanRule<Request> | Record<string, string | PlanRule<Request>>;

/** A number for every rule, or numbers by name. */
export type Cost = number | Record<string, number>;

export type Rules<Request> = [name: string, rule: PlanRule<Request>][];

const RULE_OPTIONS = LIMIT_OPTIONS.filter((name) => !["id", "for", "renew"].includes(name));

export function rulesOf<Request>(plan: Plan<Request>): Rules<Request> {
  const isObject = typeof plan === "object" && plan !== null && !Array.isArray(plan);
  const isOne = typeof plan === "string" || (isObject && Object.hasOwn(plan, "rule"));
  const named = isOne ? [["default", plan] as const] : isObject ? Object.entries(plan) : [];
  if (named.length === 0) throw invalid("plan", "a rule, or an object of rules by name", plan);
  return named.map(([name, given]: readonly [string, unknown]) => {
    if (!/^[ -~]+$/.test(name)) throw invalid("plan", "named in printable ASCII", name);
    const rule = (typeof given === "string" ? { rule: given } : given) as PlanRule<Request>;
    checkOptions(name, rule, RULE_OPTIONS);
    return [name, rule];
  });
}

/** `callers` has one for each rule. */
export function chargesOf<Request>(
  rules: Rules<Request>,
  callers: readonly string[],
  cost: Cost | undefined,
  receiptsFor: Duration,
): Charge[] {
  const isByName = typeof cost === "object";
  if (isByName)
    checkOptions(
      "cost",
      cost,
      rules.map(([name]) => name),
    );
  return rules.map(([label, rule], index) => ({
    ...rule,
    // The braces keep one caller's keys in one cluster slot.
    key: `{${callers[index]}}:${label}`,
    cost: (isByName ? (Object.hasOwn(cost, label) ? cost[label] : undefined) : cost) ?? rule.cost,
    name: rule.name ?? (VALID_NAME.test(label) ? label : undefined),
    id: newId(),
    for: receiptsFor,
    label,
  }));
}

/** Charges all or none, even if the keys are in several cluster slots. */
export function chargePlan(connection: Connection, charges: Charge[]): Promise<Decision> {
  const slots = charges.map(({ key }) => connection.slotOf(key));
  if (slots.every((slot) => slot === slots[0])) return connection.charge(charges, {});
  const groups = [...new Set(slots)].map((slot) => charges.filter((_, i) => slots[i] === slot));
  return chargeInTurn(connection, charges, groups);
}

async function chargeInTurn(
  connection: Connection,
  charges: Charge[],
  groups: Charge[][],
): Promise<Decision> {
  const decisions: Decision[] = [];
  const charged = () => decisions.flatMap(({ limits }) => limits);
  let denial: Decision | undefined;
  try {
    for (const group of groups) {
      if (denial) {
        // They are read so that the wait covers them too.
        decisions.push(...(await Promise.all(group.map((charge) => connection.peek(charge, {})))));
        continue;
      }
      const decision = await connection.charge(group, {});
      if (!decision.allowed) {
        denial = decision;
        await connection.giveBack(charged());
      }
      decisions.push(decision);
    }
  } catch (error) {
    if (!denial) await connection.giveBack(charged());
    throw error;
  }

  const byKey = new Map(charged().map((state) => [state.key, state]));
  const states = charges.map(({ key }): LimitState => {
    const state = byKey.get(key)!;
    return denial ? { ...state, allowed: false, receipt: null } : state;
  });
  const { source } = denial ?? decisions.find(({ source }) => source !== "redis") ?? decisions[0]!;
  return new Decision(states, charges, source);
}
