// Real apps on loopback. Each function gives its app's URL.
import { once } from "node:events";

import { host } from "./servers.mjs";

/** `/?status=500` answers with that status, and `/?hold=1` leaves the response to `onHold`. */
export async function expressApp(scope, options, onHold) {
  const { default: express } = await import("express");
  const { rateLimit } = await import("express-rate-limit");
  const app = express().set("env", "test").use(rateLimit(options));
  app.get("/", ({ query }, response) =>
    query.hold ? onHold(response) : response.sendStatus(Number(query.status ?? 200)),
  );
  return serve(scope, app);
}

/** Serves an Express or Connect app. */
export async function serve(scope, app) {
  const listener = app.listen(0, host);
  await once(listener, "listening");
  scope.after(() => listener.close().closeAllConnections());
  return `http://${host}:${listener.address().port}`;
}

export async function fastifyApp(scope, options, addRoutes) {
  const { fastify } = await import("fastify");
  const app = fastify({ forceCloseConnections: true });
  scope.after(() => app.close());
  await app.register(import("@fastify/rate-limit"), options);
  app.get("/", async () => "ok");
  addRoutes?.(app);
  return app.listen({ host, port: 0 });
}

export async function nestApp(scope, options) {
  const { Controller, Get, Module } = await import("@nestjs/common");
  const { APP_GUARD, NestFactory } = await import("@nestjs/core");
  const { ThrottlerGuard, ThrottlerModule } = await import("@nestjs/throttler");
  class Home {
    index() {
      return "ok";
    }
  }
  class App {}
  // JavaScript has no decorator syntax, so they are called.
  Get()(Home.prototype, "index", Object.getOwnPropertyDescriptor(Home.prototype, "index"));
  Controller()(Home);
  Module({
    imports: [ThrottlerModule.forRoot(options)],
    controllers: [Home],
    providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
  })(App);
  const app = await NestFactory.create(App, { logger: false, forceCloseConnections: true });
  scope.after(() => app.close());
  await app.listen(0, host);
  return app.getUrl();
}

export async function get(url, headers) {
  const response = await fetch(url, { headers });
  const body = await response.text();
  return { status: response.status, headers: Object.fromEntries(response.headers), body };
}

/** The statuses of `count` requests, made in turn. */
export async function statuses(url, count, headers) {
  const all = [];
  while (all.length < count) all.push((await get(url, headers)).status);
  return all;
}
