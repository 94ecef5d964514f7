// Signing in with OAuth: the options, and the two things that the core asks of the host.

import type { MCPHandlerContext } from "./protocol.js";

/** How to sign in. The defaults suit a server that lets clients register themselves. */
export interface MCPOAuthOptions {
  /** The id of a client that is already registered with the issuer. */
  clientId?: string | undefined;
  /** The secret of `clientId`. Set `issuer` with it, or the server chooses who is sent the secret. */
  clientSecret?: string | undefined;
  /** The HTTPS URL of your client ID document, which is the client id at issuers that accept one. */
  clientMetadataUrl?: string | undefined;
  /** The name to register under, which the consent page shows. The default is `indusagi-mcp`. */
  clientName?: string | undefined;
  /** The only authorization server to deal with. By default the MCP server names it. */
  issuer?: string | undefined;
  /** The authorization endpoint, in place of the one that the issuer publishes. */
  authorizationUrl?: string | undefined;
  /** The token endpoint, in place of the one that the issuer publishes. */
  tokenUrl?: string | undefined;
  /** The scopes to ask for, as a list or a string of words. Those in the server's challenge are added. */
  scopes?: string | readonly string[] | undefined;
  /**
   * Where the browser is sent afterwards: an HTTPS URL, or HTTP on loopback. The default is `/callback` on a
   * free port of 127.0.0.1.
   */
  redirectUri?: string | undefined;
  /** This is short for a `redirectUri` of `http://localhost:PORT/callback`. */
  callbackPort?: number | undefined;
  /** How many milliseconds a person may take to sign in. The default is 300,000. */
  signInTimeout?: number | undefined;
  /**
   * The OAuth flow that gets the token. The default is `authorization_code`, in which a person uses a
   * browser.
   */
  grant?:
    | "authorization_code"
    | "device_code"
    | "client_credentials"
    | "jwt_bearer"
    | "token_exchange"
    | undefined;
  /** A key in PKCS #8 PEM. The client then proves itself with a signed JWT instead of a secret. */
  privateKey?: string | undefined;
  /** A file that holds `privateKey`. */
  privateKeyFile?: string | undefined;
  /**
   * The `alg` of the JWT that `privateKey` signs. By default it is ES256, RS256 or EdDSA, according to the
   * key.
   */
  signingAlgorithm?: string | undefined;
  /** The `kid` of the JWT that `privateKey` signs. */
  keyId?: string | undefined;
  /** For `jwt_bearer`, the JWT that a platform gave this program. */
  workloadToken?: string | undefined;
  /** A file that holds `workloadToken`. It is read for each token request. */
  workloadTokenFile?: string | undefined;
  /** For `token_exchange`, a person's ID token from `idpIssuer`. */
  idToken?: string | undefined;
  /** A file that holds `idToken`. It is read for each token request. */
  idTokenFile?: string | undefined;
  /** For `token_exchange`, the identity provider that the person signed in to. */
  idpIssuer?: string | undefined;
  /** The client at `idpIssuer` to which `idToken` was issued. */
  idpClientId?: string | undefined;
  /** The secret of `idpClientId`, if it has one. */
  idpClientSecret?: string | undefined;
  /** Whether tokens are bound to a key with DPoP. By default they are if the server requires it. */
  dpop?: boolean | undefined;
  /** Where logins are kept. The default is your `tokenStore` if there is one, and otherwise memory. */
  store?: "memory" | "file" | undefined;
  /** The file store's folder. Setting it chooses that store. */
  storeDir?: string | undefined;
}

/** A `url` for a person to visit, after which their browser is sent to `redirectUri`. */
export interface MCPSignInRequest {
  /** The page that the person must open to sign in. */
  url: string;
  /** Where their browser is sent afterwards. It is empty in the device flow. */
  redirectUri: string;
  /** The server that wants the sign-in. */
  serverName: string;
  /** In the device flow, the code that the person must be shown. */
  userCode?: string;
}

/** Returns the URL that the browser ended at, `false` to decline, or anything else to have it caught. */
export type MCPSignInHandler = (request: MCPSignInRequest, context: MCPHandlerContext) => unknown;

type Stored = string | null | undefined;

/** Keeps logins. A value is a secret. A `Map` will do. */
export interface MCPTokenStore {
  /** Gives the value that was last set for this key, or nothing. */
  get(key: string): Stored | Promise<Stored>;
  /** Keeps a value under this key, in place of any earlier one. */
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
