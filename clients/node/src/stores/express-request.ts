// express-rate-limit calls a `limit` function after the store has charged, and gives the store only
// a key. To charge by the right limit, the store finds the request through its async context.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";

import type { Options } from "express-rate-limit";

type Arguments = Parameters<Options["keyGenerator"]>;
type Exchange = { request: Arguments[0]; response: Arguments[1] };

let exchanges: AsyncLocalStorage<Exchange> | undefined;

/** Makes a function that gives the limit of the request that is being charged to a key. */
export function limitFinder(
  { keyGenerator }: Options,
  limit: (...exchange: Arguments) => unknown,
): (key: string) => Promise<{ limit: unknown } | undefined> {
  if (!exchanges) {
    exchanges = new AsyncLocalStorage();
    subscribe("http.server.request.start", (exchange) =>
      exchanges!.enterWith(exchange as Exchange),
    );
  }
  return async (key) => {
    const { request, response } = exchanges!.getStore() ?? {};
    if (!request || !response || response.writableEnded) return undefined;
    try {
      // A callback from a shared connection can run in the context of another request.
      if ((await keyGenerator(request, response)) !== key) return undefined;
      return { limit: await limit(request, response) };
    } catch {
      return undefined; // The framework is about to get the same error, and will report it.
    }
  };
}
