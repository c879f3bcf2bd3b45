import { isIPv6 } from "node:net";

import { text } from "../checks.js";

export type Key = string | number | bigint | null | undefined;

/** Keeps keys and addresses apart, so that nobody can send another's address as a key. */
export function callerOf(key: Key, address: string | undefined): string {
  if (key !== undefined && key !== null && key !== "") return `key:${text("key", key)}`;
  return `ip:${address ? network(address) : "unknown"}`;
}

/** One IPv6 subscriber has a whole /64 of addresses to choose from. */
function network(address: string): string {
  // This is how a server that listens on both families sees every IPv4 peer.
  if (/^::ffff:[\d.]+\.\d+$/.test(address)) return address.slice("::ffff:".length);
  if (!address.includes(":") || !isIPv6(address)) return address;

  const short = shortest(address.split("%")[0]!);
  const [head = [], tail = []] = short.split("::").map((part) => part.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  if (groups.slice(0, 6).join(":") !== "0:0:0:0:0:ffff") {
    return `${shortest(`${groups.slice(0, 4).join(":")}::`)}/64`;
  }
  const halves = groups.slice(6).map((group) => parseInt(group, 16));
  return halves.flatMap((half) => [half >> 8, half & 255]).join(".");
}

function shortest(address: string): string {
  return new URL(`http://[${address}]`).hostname.slice(1, -1);
}
