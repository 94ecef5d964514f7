// The `indusagi-mcp` command, which the addon holds.

import { isatty } from "node:tty";
import { addon } from "./native.js";

// Removing a signal's last listener removes Node's own handler too, which would end the process
// before the command had stopped its servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {}).removeAllListeners(signal);

// Node undoes `nohup` as it starts. The only sign that is left is that no stream is a terminal.
if (![0, 1, 2].some(isatty)) process.on("SIGHUP", () => {});

process.exit(addon.command(process.argv.slice(2)));
