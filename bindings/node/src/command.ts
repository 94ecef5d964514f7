// The `indusagi-mcp` command, which the addon holds.

import { addon } from "./native.js";

// Removing a signal's last listener removes Node's own handler too, which would end the process
// before the command had stopped its servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {}).removeAllListeners(signal);

process.exit(addon.command(process.argv.slice(2)));
