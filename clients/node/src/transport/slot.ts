import type { Word } from "./driver.js";

export const SLOTS = 16384;

/** CRC-16/XMODEM, for each byte. */
const CRC = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  return crc;
});

/** A key's cluster slot, which its hash tag decides if it has one. */
export function slotOf(key: Word): number {
  const bytes = typeof key === "string" ? Buffer.from(key) : key;
  const open = bytes.indexOf(0x7b);
  const close = open < 0 ? -1 : bytes.indexOf(0x7d, open);
  const [start, end] = close > open + 1 ? [open + 1, close] : [0, bytes.length];
  let crc = 0;
  for (let at = start; at < end; at++) crc = ((crc << 8) & 0xffff) ^ CRC[(crc >> 8) ^ bytes[at]!]!;
  return crc % SLOTS;
}
