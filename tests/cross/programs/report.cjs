// Fails as a server, after it has written down what it was given.

const given = { args: process.argv.slice(2), env: process.env, cwd: process.cwd() };
require("node:fs").writeFileSync(process.env.REPORT, JSON.stringify(given));
console.error("last words");
process.exit(3);
