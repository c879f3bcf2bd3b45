import { classify, isOutage } from "../errors.js";
import { doze, RETRY_MS } from "../timers.js";
import { type Command, nameOf } from "./driver.js";
import { type Call, Line, type LineSettings, Timeout } from "./line.js";

/** Nobody waits for a probe, so it can allow for slow handshakes and frozen sentinels. */
const PROBE_CONNECT_MS = 2000;
const KEYLESS = ["cluster", "sw.top"];
const READS = [...KEYLESS, "sw.info"];

export interface Outage {
  server: string;
  /** Gives false if the client was closed while the server was still out. */
  ended: Promise<boolean>;
}

/** The outage, if any, that an `UnavailableError` belongs to. */
export const outages = new WeakMap<Error, Outage>();

/** Takes each call to the primary that has its first argument as a key. */
export interface Router {
  send(call: Call): Promise<unknown>;
  sendToPrimaries(command: Command): Promise<unknown[]>;
}

/** One server. After a failure its calls fail at once, until a probe finds that it is back. */
export class Server implements Router {
  readonly #settings: LineSettings;
  readonly #onProbe: (() => void) | undefined;
  #line: Line | undefined;
  /** An outage, or a refused login. */
  #failure: Error | undefined;
  #isReplica = false;
  #isWanted = false;
  #isClosed = false;
  #probedAt = -Infinity;

  constructor(settings: LineSettings, onProbe?: () => void) {
    this.#settings = settings;
    this.#onProbe = onProbe;
  }

  get isUp(): boolean {
    return !this.#failure;
  }

  get host(): string | undefined {
    return this.#settings.address?.host ?? this.#line?.link?.host;
  }

  send(call: Call): Promise<unknown> {
    if (this.#failure && !(this.#isReplica && READS.includes(call.command[0]))) {
      this.#isWanted = true;
      return Promise.reject(this.#failure);
    }
    const line = this.#line?.takesCalls ? this.#line : (this.#line = new Line(this.#settings));
    const reply = line.send(call, this.#recover);
    if (this.#isClosed) line.retire();
    return reply;
  }

  async sendToPrimaries(command: Command): Promise<unknown[]> {
    return [await this.send({ command })];
  }

  /** Lets go of the connection, until the next call. */
  rest(): void {
    this.#line?.retire();
  }

  /** For a node whose slots have all gone to others, which ends its outage. */
  close(): void {
    this.#isClosed = true;
    this.rest();
  }

  readonly #recover = (cause: Error, call: Call, line: Line): Promise<unknown> => {
    if (line.link && !isOutage(cause)) throw classify(cause);
    line.retire();
    // Every call is safe to send twice, and a new connection may reach a new primary.
    if (!call.isResent && !(cause instanceof Timeout)) {
      call.isResent = true;
      return this.send(call);
    }
    if (this.#failure) throw this.#failure;
    const outage = this.#fail(cause);
    const { driver, address } = this.#settings;
    const server = address ? nameOf(address) : driver.name;
    outages.set(outage, { server, ended: this.#probeUntilBack(probeFor(call.command)) });
    throw outage;
  };

  #fail(cause: Error): Error {
    const [error, earlier] = [classify(cause), this.#failure];
    this.#isReplica = cause.message.startsWith("READONLY");
    const outage = earlier && outages.get(earlier);
    if (outage) outages.set(error, outage);
    return (this.#failure = error);
  }

  async #probeUntilBack(command: Command): Promise<boolean> {
    let isOver;
    do {
      this.#isWanted = false;
      await doze(this.#probedAt + RETRY_MS - performance.now());
      this.#probedAt = performance.now();
      this.#onProbe?.();
      isOver = (await this.#probe(command)) || this.#isClosed;
    } while (!isOver && (this.#isWanted || !this.#settings.driver.isClosed()));
    this.#failure = undefined;
    return isOver;
  }

  async #probe(command: Command): Promise<boolean> {
    const line = new Line(this.#settings, Math.max(this.#settings.timeoutMs, PROBE_CONNECT_MS));
    line.holdsProcess = false;
    let cause: Error | undefined;
    await line.send({ command }, (error) => {
      if (!line.link || isOutage(error)) cause = error;
    });
    if (cause) {
      this.#fail(cause);
      line.close();
      return false;
    }
    this.rest();
    this.#line = line;
    line.holdsProcess = true;
    if (this.#isClosed) line.retire();
    return true;
  }
}

/** It changes nothing. Unlike a read, it also fails on a replica, and while writes are paused. */
function probeFor(failed: Command): Command {
  return KEYLESS.includes(failed[0])
    ? failed
    : ["sw.settle", failed[1]!, "sliding-window probe", "0"];
}
