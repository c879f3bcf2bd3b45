export type { ConnectionOptions } from "./connection.js";
export { Decision, DeniedError } from "./decision.js";
export type { RedisClient } from "./drivers.js";
export { ModuleMissingError, UnavailableError } from "./errors.js";
export { type Estimate, type Lease, Limiter, type WaitOptions } from "./limiter.js";
export type { LimitState, Usage, WindowInfo } from "./reply.js";
export type { ChargeOptions, Duration, Limit, ReadOptions } from "./request.js";
