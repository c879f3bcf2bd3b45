import { fork } from "node:child_process";

/** Starts `worker.mjs`, and gives the URLs of its two apps. */
export function startWorker(scope, settings) {
  const child = fork(new URL("worker.mjs", import.meta.url), [JSON.stringify(settings)]);
  scope.after(() => child.kill());
  return new Promise((resolve, reject) => {
    child.once("message", resolve).once("exit", () => reject(new Error("The worker exited.")));
  });
}
