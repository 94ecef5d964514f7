// Signing in with OAuth: the options, and the two things that the core asks of the host.

import type { MCPHandlerContext } from "./protocol.js";

/** How to sign in. The defaults suit a server that lets clients register themselves. */
export interface MCPOAuthOptions {
  /** A client that is already registered. */
  clientId?: string | undefined;
  clientSecret?: string | undefined;
  /** The HTTPS URL of a client ID document. */
  clientMetadataUrl?: string | undefined;
  /** The name to register under, which the consent page shows. */
  clientName?: string | undefined;
  /** The only issuer to deal with. */
  issuer?: string | undefined;
  /** The authorization endpoint, in place of the one that the issuer publishes. */
  authorizationUrl?: string | undefined;
  /** The token endpoint, in place of the one that the issuer publishes. */
  tokenUrl?: string | undefined;
  scopes?: string | readonly string[] | undefined;
  redirectUri?: string | undefined;
  /** Short for a `redirectUri` of `http://localhost:PORT/callback`. */
  callbackPort?: number | undefined;
  /** How long a person may take. 300,000. */
  signInTimeout?: number | undefined;
  grant?:
    | "authorization_code"
    | "device_code"
    | "client_credentials"
    | "jwt_bearer"
    | "token_exchange"
    | undefined;
  /** A key in PEM, to sign an assertion with instead of sending a secret. */
  privateKey?: string | undefined;
  privateKeyFile?: string | undefined;
  signingAlgorithm?: string | undefined;
  keyId?: string | undefined;
  /** For `jwt_bearer`: the JWT that a platform gave this program. */
  workloadToken?: string | undefined;
  /** A file that holds `workloadToken`. It is read for each token request. */
  workloadTokenFile?: string | undefined;
  /** For `token_exchange`: a person's ID token from `idpIssuer`. */
  idToken?: string | undefined;
  /** A file that holds `idToken`. It is read for each token request. */
  idTokenFile?: string | undefined;
  /** The identity provider that the person signed in to. */
  idpIssuer?: string | undefined;
  /** The client at that provider, to which `idToken` was issued. */
  idpClientId?: string | undefined;
  /** The secret of `idpClientId`, if it has one. */
  idpClientSecret?: string | undefined;
  /** Whether tokens are bound to a key with DPoP. They are if the server requires it. */
  dpop?: boolean | undefined;
  /** Where logins are kept. `tokenStore` if there is one, else memory. */
  store?: "memory" | "file" | undefined;
  /** The file store's folder. Setting it chooses that store. */
  storeDir?: string | undefined;
}

/** A `url` for a person to visit, after which their browser is sent to `redirectUri`. */
export interface MCPSignInRequest {
  url: string;
  /** Empty in the device flow. */
  redirectUri: string;
  serverName: string;
  /** In the device flow, the code that the person must be shown. */
  userCode?: string;
}

/** Returns the URL that the browser ended at, `false` to decline, or anything else to have it caught. */
export type MCPSignInHandler = (request: MCPSignInRequest, context: MCPHandlerContext) => unknown;

type Stored = string | null | undefined;

/** Keeps logins. A value is a secret. A `Map` will do. */
export interface MCPTokenStore {
  get(key: string): Stored | Promise<Stored>;
  set(key: string, value: string): unknown;
}

export function signInCallback(handler: MCPSignInHandler): MCPSignInHandler {
  return async (request, context) => {
    const answer = await handler(request, context);
    // A launcher's process object is no JSON.
    return typeof answer === "string" || answer === false || answer instanceof URL ? answer : null;
  };
}

export function storeCallback(store: MCPTokenStore) {
  return async ({ operation, key, value }: { operation: string; key: string; value: string }) => {
    if (operation === "get") return (await store.get(key)) ?? null;
    await store.set(key, value);
    return null;
  };
}
