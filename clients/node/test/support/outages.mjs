import assert from "node:assert/strict";

import { Limiter } from "sliding-window-client";

import { forms } from "./clients.mjs";
import { eventually } from "./servers.mjs";
import { impatient, newPrefix } from "./shared.mjs";

/** A connected limiter on each form of each library, so that one fault tests them all. */
export function limitersOn(scope, port, kinds, options) {
  return Promise.all(
    forms(...kinds).map(async ([name, open]) => {
      const [client, prefix] = [await open(scope, port), newPrefix()];
      const limiter = new Limiter(client, { ...impatient, prefix, ...options });
      await reaches(limiter, "{a}", "{b}", "{c}");
      return { name, client, prefix, limiter };
    }),
  );
}

/** Runs a check on each at once, and names the one that fails. */
export function each(limiters, check) {
  return Promise.all(
    limiters.map(async (entry) => {
      try {
        return await check(entry.limiter, entry);
      } catch (cause) {
        throw new Error(`${entry.name}: ${cause.message}`, { cause });
      }
    }),
  );
}

/** Waits until the servers of these keys take writes from the limiter, and nothing is kept. */
export async function reaches(limiter, ...keys) {
  await eventually(async () => {
    for (const key of keys) await limiter.settle(key, "nothing", 0);
    assert.equal(limiter.stats.kept, 0);
  });
}

/** Gives a promise's outcome, which must not have needed a turn of the event loop. */
export function atOnce(promise) {
  const turn = new Promise((_, reject) => setImmediate(reject, new Error("The call waited.")));
  return Promise.race([promise, turn]);
}

export async function usedOn({ admin }, key, rule) {
  return (await admin.call("SW.INFO", key, rule, "RETURN", "used"))[0];
}

export function becomes(read, expected) {
  return eventually(async () => assert.deepEqual(await read(), expected));
}
