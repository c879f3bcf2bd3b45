import { setTimeout as sleep } from "node:timers/promises";

import { UnavailableError } from "../errors.js";
import { ignore, RETRY_MS } from "../timers.js";
import { type Address, type Command, nameOf, rotated } from "./driver.js";
import type { Call, LineSettings } from "./line.js";
import { type Router, Server } from "./server.js";
import { slotOf, SLOTS } from "./slot.js";

/** How many nodes are asked for the slots at once, so that a frozen one delays nothing. */
const ASKED = 3;
const MAX_HOPS = 5;
const TRY_AGAIN_MS = 20;
const REDIRECT = /^(MOVED|ASK) (\d+) (.*):(\d+)$/;

type SlotRange = [first: number, last: number, primary: [host: string | null, port: number]];

/** Routes calls by their slots, so that one node's outage leaves the other nodes' keys alone. */
export class Cluster implements Router {
  readonly #settings: LineSettings;
  /** Each connects to whichever node the application's client offers. */
  readonly #seeds: Server[];
  readonly #servers = new Map<string, Server>();
  #owners: (Server | undefined)[] | undefined;
  #discovery: Promise<void> | undefined;
  #refreshedAt = -Infinity;
  #turn = 0;

  constructor(settings: LineSettings) {
    this.#settings = settings;
    this.#seeds = Array.from({ length: ASKED }, () => new Server(settings));
  }

  send(call: Call): Promise<unknown> {
    return this.#owners ? this.#route(call, 0) : this.#discover().then(() => this.#route(call, 0));
  }

  async sendToPrimaries(command: Command): Promise<unknown[]> {
    await this.#discover();
    return Promise.all([...this.#servers.values()].map((server) => server.send({ command })));
  }

  #route(call: Call, hops: number, server?: Server): Promise<unknown> {
    call.isAsking = server !== undefined;
    const owner = server ?? this.#owners![slotOf(call.command[1]!)];
    if (owner) return owner.send(call).catch((error) => this.#follow(call, hops, owner, error));
    this.#refresh();
    return Promise.reject(
      new UnavailableError("Redis is unavailable: no node has the key's slot."),
    );
  }

  async #follow(call: Call, hops: number, from: Server, error: unknown): Promise<unknown> {
    const { cause } = error as { cause?: Error };
    const reply = cause?.message ?? "";
    if (reply.startsWith("TRYAGAIN") && hops < MAX_HOPS) {
      await sleep(TRY_AGAIN_MS);
      return this.#route(call, hops + 1);
    }
    const [, kind, slot, host, port] = REDIRECT.exec(reply) ?? [];
    if (!kind) throw error;
    if (hops >= MAX_HOPS) {
      throw new UnavailableError("Redis is unavailable: the key's slot keeps moving.", { cause });
    }
    const target = this.#serverAt({ host: host || from.host!, port: Number(port) });
    if (kind === "ASK") return this.#route(call, hops + 1, target);
    this.#owners![Number(slot)] = target;
    this.#refresh();
    return this.#route(call, hops + 1);
  }

  #serverAt(address: Address): Server {
    let server = this.#servers.get(nameOf(address));
    if (!server) {
      server = new Server({ ...this.#settings, address }, () => this.#refresh());
      this.#servers.set(nameOf(address), server);
    }
    return server;
  }

  #refresh(): void {
    if (performance.now() - this.#refreshedAt < RETRY_MS / 2) return;
    this.#refreshedAt = performance.now();
    this.#discover().catch(ignore);
  }

  #discover(): Promise<void> {
    return (this.#discovery ??= this.#askForSlots().finally(() => (this.#discovery = undefined)));
  }

  async #askForSlots(): Promise<void> {
    const healthy = [...this.#servers.values()].filter(({ isUp }) => isUp);
    const asked = healthy.length > 0 ? rotated(healthy, this.#turn++).slice(0, ASKED) : this.#seeds;
    const [ranges, source] = await Promise.any(
      asked.map(async (server) => {
        const reply = await server.send({ command: ["cluster", "slots"] });
        return [reply as SlotRange[], server] as const;
      }),
    ).catch(({ errors }: { errors: Error[] }) => {
      throw errors.find((error) => !(error instanceof UnavailableError)) ?? errors[0]!;
    });

    const owners = new Array<Server | undefined>(SLOTS).fill(undefined);
    for (const [first, last, [host, port]] of ranges) {
      // A node that does not know its own address announces none.
      owners.fill(this.#serverAt({ host: host || source.host!, port }), first, last + 1);
    }
    this.#owners = owners;
    const primaries = new Set(owners);
    for (const [name, server] of this.#servers) {
      if (primaries.has(server)) continue;
      server.close();
      this.#servers.delete(name);
    }
    for (const seed of this.#seeds) seed.rest();
  }
}
