// A server on the release of the official TypeScript SDK whose newest revision is the one named:
// `typescript_sdk.mjs REVISION stdio|http|sse`.

const [revision, transport] = process.argv.slice(2);
const { serve } = await import(revision < "2026" ? "./typescript_sdk_1.mjs" : "./typescript_sdk_2.mjs");
await serve(transport, revision);
