import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";

import { checkFunctions, checkOptions, duration, invalid } from "../checks.js";
import {
  Connection,
  CONNECTION_OPTIONS,
  type ConnectionOptions,
  type Stats,
} from "../connection.js";
import type { Decision } from "../decision.js";
import type { OutagePolicy } from "../outage/policy.js";
import { type Charge, type Duration, RECEIPT_FOR } from "../request.js";
import type { RedisClient } from "../transport/driver.js";
import { callerOf, type Key } from "./caller.js";
import { chargePlan, chargesOf, type Cost, type OfRequest, type Plan, rulesOf } from "./plan.js";

export type { Cost, Plan, PlanRule } from "./plan.js";

declare module "http" {
  interface IncomingMessage {
    /** Set by `limitRequests`, unless the request is exempt. */
    limitDecision?: Decision;
  }
}

export interface MiddlewareOptions<Request, Response> extends ConnectionOptions {
  plan: OfRequest<Request, Plan<Request>>;
  onOutage: OutagePolicy;
  /** Who is calling. With none, the request's address counts. */
  key?: (request: Request) => Key | Promise<Key>;
  cost?: OfRequest<Request, Cost>;
  /** True for the requests that are not limited. */
  exempt?: (request: Request) => boolean | Promise<boolean>;
  /** How long the handler can settle the decision's receipts. The default is `"1h"`. */
  receiptsFor?: Duration;
  /** Answers a 429, whose status and headers are already set. */
  onDenied?: (request: Request, response: Response, decision: Decision) => unknown;
}

export interface Middleware<Request, Response> {
  (request: Request, response: Response, next: (error?: unknown) => void): void;
  /** For start-up. It rejects if a setting or a fixed plan is wrong, but not for an outage. */
  check(): Promise<void>;
  readonly stats: Stats;
}

const OPTIONS = [...CONNECTION_OPTIONS, "plan", "key", "cost", "exempt", "onDenied", "receiptsFor"];
const CHARGED = Symbol("the keys that a request has been charged to");

/** Middleware for Express and Connect, which charges each request to a plan. */
export function limitRequests<
  Request extends IncomingMessage = IncomingMessage,
  Response extends ServerResponse = ServerResponse,
>(
  client: RedisClient,
  options: MiddlewareOptions<Request, Response>,
): Middleware<Request, Response> {
  checkOptions("options", options, OPTIONS);
  const { plan, key, cost, exempt, onDenied, onOutage, prefix = "ratelimit:" } = options;
  if (onOutage === undefined) throw invalid("onOutage", '"local", "open" or "closed"', onOutage);
  checkFunctions({ key, exempt, onDenied });
  const connection = new Connection(client, { ...options, prefix });
  const receiptsFor = duration("receiptsFor", options.receiptsFor ?? RECEIPT_FOR);
  const fixedRules = typeof plan === "function" ? undefined : rulesOf(plan);
  const trialRules = fixedRules ?? rulesOf<Request>("1/s");
  const trial = chargesOf(
    trialRules,
    trialRules.map(() => callerOf("start-up", undefined)),
    fixedRules && typeof cost !== "function" ? cost : undefined,
    receiptsFor,
  );

  async function chargesFor(request: Request & { ip?: string }): Promise<Charge[]> {
    const rules = fixedRules ?? rulesOf(await valueOf(plan, request));
    const callerBy = (key: Key) =>
      callerOf(key, key ? undefined : (request.ip ?? request.socket?.remoteAddress));
    const caller = callerBy(key && (await key(request)));
    const callers = [];
    for (const [, rule] of rules) {
      callers.push(rule.key === undefined ? caller : callerBy(await valueOf(rule.key, request)));
    }
    const units = typeof cost === "function" ? await cost(request) : cost;
    return chargesOf(rules, callers, units, receiptsFor);
  }

  /** Gives whether the request may go on. */
  async function admit(request: Request, response: Response): Promise<boolean> {
    if (exempt && (await exempt(request))) return true;
    const charges = await chargesFor(request);
    claimKeys(request, prefix, charges);
    const decision = (request.limitDecision = await chargePlan(connection, charges));
    // Something else has answered meanwhile, such as a timeout.
    if (response.headersSent) return decision.allowed;
    addHeaders(response, decision);
    if (decision.allowed) return true;
    response.statusCode = decision.status;
    if (onDenied && decision.status === 429) {
      await onDenied(request, response, decision);
    } else {
      response.setHeader("Content-Type", "text/plain; charset=utf-8");
      response.end(`${STATUS_CODES[decision.status]}\n`);
    }
    return false;
  }

  const middleware = (request: Request, response: Response, next: (error?: unknown) => void) => {
    admit(request, response).then(
      (isAdmitted) => isAdmitted && next(),
      // To `next`, a falsy value or "route" would mean that the request may go on.
      (cause) => next(cause instanceof Object ? cause : new Error(String(cause), { cause })),
    );
  };
  return Object.defineProperties(middleware, {
    check: { value: async () => connection.check(trial) },
    stats: { get: () => connection.stats },
  }) as Middleware<Request, Response>;
}

function valueOf<Request, Value>(option: OfRequest<Request, Value>, request: Request) {
  return typeof option === "function"
    ? (option as (request: Request) => Value | Promise<Value>)(request)
    : option;
}

function claimKeys(request: object, prefix: string, charges: readonly Charge[]): void {
  const charged = ((request as { [CHARGED]?: string[] })[CHARGED] ??= []);
  for (const { key, label } of charges) {
    if (charged.includes(prefix + key)) {
      throw new Error(
        `sliding-window: two middlewares would charge this request to the rule "${label}". ` +
          "Give each its own rule names or `prefix`.",
      );
    }
    charged.push(prefix + key);
  }
}

/** The two lists keep the items of a middleware that came before. */
function addHeaders(response: ServerResponse, decision: Decision): void {
  for (const [name, value] of Object.entries(decision.headers())) {
    const keeps = name === "RateLimit-Policy" || (name === "RateLimit" && decision.allowed);
    const earlier = keeps && response.getHeader(name);
    response.setHeader(name, earlier ? `${String(earlier)}, ${value}` : value);
  }
}
