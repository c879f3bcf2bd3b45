// A worker process. It serves one framework twice, on our store and on the stock one.
import { ioredis } from "./clients.mjs";
import { frameworks } from "./frameworks.mjs";
import { openScope } from "./servers.mjs";

const { name, port, limit, windowMs, options } = JSON.parse(process.argv[2]);
const { ours, stock, start } = frameworks[name];
process.on("disconnect", () => process.exit());

const scope = openScope();
const redis = await ioredis.single(scope, port);
process.send({
  ours: await start(scope, ours(redis, options), limit, windowMs),
  stock: await start(scope, await stock(redis), limit, windowMs),
});
