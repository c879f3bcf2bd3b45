// A worker process. It serves one framework twice, on our store and on the stock one.
import { Redis } from "ioredis";

import { frameworks } from "./frameworks.mjs";
import { host, openScope } from "./servers.mjs";

const { name, port, limit, windowMs, options } = JSON.parse(process.argv[2]);
const { ours, stock, start } = frameworks[name];
process.on("disconnect", () => process.exit());

const scope = openScope();
// Always the newest, which the stock Nest storage needs.
const redis = new Redis(port, host);
process.send({
  ours: await start(scope, ours(redis, options), limit, windowMs),
  stock: await start(scope, await stock(redis), limit, windowMs),
});
