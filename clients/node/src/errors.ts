/** The server does not know the module's commands. */
export class ModuleMissingError extends Error {
  override name = "ModuleMissingError";
}

/** The server did not answer in time, cannot be reached, or cannot take writes just now. */
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

const SERVER_REPLY = /^[A-Z]{3,} /;
const OUTAGE_REPLY =
  /^(LOADING|BUSY|CLUSTERDOWN|MASTERDOWN|TRYAGAIN|READONLY|NOREPLICAS|OOM|MISCONF|ERR max number of clients)\b/;

/** Gives a client's error one of the types above. A refusal of the call itself stays as it is. */
export function classify(cause: Error): Error {
  if (cause.message.startsWith("ERR unknown command")) {
    return new ModuleMissingError(
      "This server does not have the sliding-window module, version 0.2 or later. " +
        "To install it, see docs/installing.md in the sliding-window release.",
      { cause },
    );
  }
  if (SERVER_REPLY.test(cause.message) && !OUTAGE_REPLY.test(cause.message)) return cause;
  return new UnavailableError(`Redis is unavailable: ${cause.message || cause.name}`, { cause });
}
