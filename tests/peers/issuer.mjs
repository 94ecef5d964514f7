// A real identity provider, oidc-provider, on loopback. Its access tokens are JWTs for whichever resource
// a client names. In place of a login page, the header X-User says who is at the browser; bob may only read.
// It has the device flow, revocation, and DPoP with nonces. The two grants in grants.mjs are added to it.
//
// POST /rotate signs with a new key from then on, and gives how often the keys have been fetched.

import { generateKeyPairSync, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { addGrants, EXCHANGE, JWT_BEARER } from "./grants.mjs";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const DEVICE = "urn:ietf:params:oauth:grant-type:device_code";
const keys = [];
let provider;
let fetched = 0;

function rotate() {
  const [type, options, alg] = keys.length
    ? ["ec", { namedCurve: "P-256" }, "ES256"]
    : ["rsa", { modulusLength: 2048 }, "RS256"];
  const { privateKey } = generateKeyPairSync(type, options);
  keys.unshift({ ...privateKey.export({ format: "jwk" }), kid: randomUUID() });
  const machine = { client_id: "robot", client_secret: "beep", redirect_uris: [], response_types: [] };
  provider = new Provider(issuer, {
    jwks: { keys },
    scopes: ["openid", "offline_access", "read", "write"],
    clients: [
      { ...machine, grant_types: ["client_credentials", JWT_BEARER] },
      { ...machine, client_id: "desk", client_secret: "desk secret", grant_types: [DEVICE, EXCHANGE] },
    ],
    cookies: { keys: ["only for tests"] },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      revocation: { enabled: true },
      dPoP: { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => true },
      resourceIndicators: {
        getResourceServerInfo: () => ({
          scope: "read write",
          accessTokenFormat: "jwt",
          jwt: { sign: { alg } },
        }),
      },
    },
  });
  addGrants(provider, alg);
  provider.use(async (context, next) => {
    await next();
    // Clients would otherwise wait five seconds between polls.
    if (context.body?.device_code) context.body.interval = 1;
  });
}

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = request.headers["x-user"];
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "read write");
  if (accountId === "bob") grant.rejectResourceScope(params.resource, "write");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

rotate();
server.on("request", (request, response) => {
  fetched += request.url === "/jwks";
  if (request.url.startsWith("/interaction/")) return signIn(request, response);
  if (request.url !== "/rotate") return provider.callback()(request, response);
  rotate();
  response.end(String(fetched));
});
console.log(issuer);
