// Preloaded into a real server. Neither it nor the grandchild that it starts leaves at the end of input.

const { spawn } = require("node:child_process");

const STAY = "setTimeout(() => {}, 300_000)";
// On Windows, Node itself ends a child that is not detached. On Unix, one that is leaves the process group.
const options = { detached: process.platform === "win32", stdio: "ignore" };
spawn(process.execPath, ["-e", STAY, process.argv.at(-1)], options);
setTimeout(() => {}, 300_000);
