/** The server does not know the module's commands. */
export class ModuleMissingError extends Error {
  override name = "ModuleMissingError";
}

/** The client's settings do not fit the server. Waiting will not help, so this is no outage. */
export class ConfigurationError extends Error {
  override name = "ConfigurationError";
}

/** The server did not answer in time, cannot be reached, or cannot take writes just now. */
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

const SERVER_REPLY = /^[A-Z]{3,} /;
/** The server is there, and may take the next call. */
const PASSING_REPLY = /^(OOM|NOREPLICAS|MISCONF|TRYAGAIN|CLUSTERDOWN Hash slot)\b/;
const OUTAGE_REPLY =
  /^(LOADING|BUSY|CLUSTERDOWN|MASTERDOWN|READONLY|UNBLOCKED|ERR max number of clients)\b/;
const TLS_REFUSAL = /CERT|^ERR_(SSL|TLS)_|^UNABLE_TO_/;

export function isReply(error: Error): boolean {
  return SERVER_REPLY.test(error.message);
}

/** Whether an error says that its server can take no charge at all. */
export function isOutage(error: Error): boolean {
  return classify(error) instanceof UnavailableError && !PASSING_REPLY.test(error.message);
}

/** Gives a client's error one of the types above. A refusal of the call itself stays as it is. */
export function classify(cause: NodeJS.ErrnoException): Error {
  const { message, code = "" } = cause;
  const isSetting = cause instanceof ConfigurationError || cause instanceof TypeError;
  if (isSetting || TLS_REFUSAL.test(code)) return cause;
  if (/^ERR unknown command .sw\./.test(message)) {
    return new ModuleMissingError(
      "This server does not have the sliding-window module, or has one older than this client. " +
        "To install it, see docs/installing.md in the sliding-window release.",
      { cause },
    );
  }
  if (/^(MOVED|ASK) /.test(message)) {
    return new ConfigurationError("The server is part of a cluster: use a cluster client.", {
      cause,
    });
  }
  if (isReply(cause) && !OUTAGE_REPLY.test(message) && !PASSING_REPLY.test(message)) return cause;
  return new UnavailableError(`Redis is unavailable: ${message || code || cause.name}`, { cause });
}
