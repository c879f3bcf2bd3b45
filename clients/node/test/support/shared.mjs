import { after } from "node:test";

import { openScope, startServer } from "./servers.mjs";

/** Lasts until the tests of the importing file have ended. */
export const file = openScope();
after(file.close);

export const server = await startServer(file);

let count = 0;

/** A key prefix that no other test of the file has. */
export const newPrefix = () => `t${count++}:`;

/** Keeps a busy machine from looking like an outage. */
export const timeoutMs = 60_000;

/** For an outage that a test brings about. */
export const impatient = { timeoutMs: 100, log: () => {} };
