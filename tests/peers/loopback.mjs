// Preloaded into a Node server (`node --import`), so that it listens on a free loopback port, and says which,
// whatever address it asks for. The reference servers would otherwise listen on every interface.

import { Server } from "node:net";

const { listen } = Server.prototype;

Server.prototype.listen = function (...args) {
  this.once("listening", () => console.error(`http://127.0.0.1:${this.address().port}`));
  return listen.call(this, 0, "127.0.0.1", ...args.filter((arg) => typeof arg === "function"));
};

// The harness holds the other end, so the server ends even when the tests are killed.
process.stdin.on("end", () => process.exit()).resume();
