// Runs in clients/node, where these packages resolve.
import express from "express";
import { Redis } from "ioredis";
import { limitRequests } from "sliding-window-client/middleware";

const limit = limitRequests(new Redis(process.env.REDIS_URL), {
  plan: { requests: "20/h" },
  key: (request) => request.get("x-user"),
  onOutage: "closed",
  timeoutMs: 60_000,
});

express()
  .use(limit)
  .get("/", (request, response) => response.send("hello"))
  .listen(Number(process.env.PORT), "127.0.0.1");
