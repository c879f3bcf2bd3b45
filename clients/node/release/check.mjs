// Installs the tarball from dist/ in a new project outside the checkout, and runs app.ts on it.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";

import { openScope, startServer } from "../test/support/servers.mjs";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const { name, version } = JSON.parse(readFileSync(path("../package.json")));
const { packages } = JSON.parse(readFileSync(path("../package-lock.json")));
const libraries = [
  ...["ioredis", "redis", "express", "express-rate-limit", "fastify", "@fastify/rate-limit"],
  ...["@nestjs/common", "@nestjs/core", "@nestjs/platform-express", "@nestjs/throttler"],
  ...["reflect-metadata", "rxjs", "typescript", "@types/express", "@types/node"],
].map((library) => `${library}@${packages[`node_modules/${library}`].version}`);

const scope = openScope();
try {
  const cwd = mkdtempSync(`${tmpdir()}/sw-node-release-`);
  scope.after(() => rmSync(cwd, { recursive: true }));
  const run = (program, ...args) => execFileSync(program, args, { cwd, stdio: "inherit" });
  const install = (...specs) =>
    run("npm", "install", "--no-audit", "--no-fund", "--loglevel", "error", ...specs);
  writeFileSync(`${cwd}/package.json`, "{}");

  install(path(`../../../dist/${name}-${version}.tgz`));
  run("node", "--eval", `require("${name}")`);
  console.log("ok: the npm tarball loads with no other package");

  install(...libraries);
  for (const file of ["app.cts", "app.mts"]) copyFileSync(path("app.ts"), `${cwd}/${file}`);
  const flags = ["--strict", "--module", "node20", "--experimentalDecorators", "--skipLibCheck"];
  run("node_modules/.bin/tsc", ...flags, "--types", "node", "app.cts", "app.mts");
  for (const [style, program] of Object.entries({ require: "app.cjs", import: "app.mjs" })) {
    const { port } = await startServer(scope);
    run("node", program, String(port));
    console.log(`ok: the npm tarball limits Express, Fastify and Nest apps, by ${style}`);
  }
} finally {
  await scope.close();
}
