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
  scopes?: string | readonly string[] | undefined;
  redirectUri?: string | undefined;
  /** Short for a `redirectUri` of `http://localhost:PORT/callback`. */
  callbackPort?: number | undefined;
  /** How long a person may take. 300,000. */
  signInTimeout?: number | undefined;
  grant?: "authorization_code" | "client_credentials" | undefined;
  /** A key in PEM, to sign an assertion with instead of sending a secret. */
  privateKey?: string | undefined;
  privateKeyFile?: string | undefined;
  signingAlgorithm?: string | undefined;
  keyId?: string | undefined;
  /** Where logins are kept. `tokenStore` if there is one, else memory. */
  store?: "memory" | "file" | undefined;
  /** The file store's folder. Setting it chooses that store. */
  storeDir?: string | undefined;
}

/** A `url` for a person to visit, after which their browser is sent to `redirectUri`. */
export interface MCPSignInRequest {
  url: string;
  redirectUri: string;
  serverName: string;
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
