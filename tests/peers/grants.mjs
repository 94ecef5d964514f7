// Two grants that oidc-provider leaves to its user: RFC 7523's, and the exchange of an ID token for an ID-JAG.
// The provider still authenticates the client, checks the ID token and issues the access token.

import { createHmac } from "node:crypto";
import { errors } from "oidc-provider";

export const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
export const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ID_JAG = "urn:ietf:params:oauth:token-type:id-jag";
const PLATFORM_KEY = "the key of the platform that signs assertions";

const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
const signed = (text) => `${text}.${createHmac("sha256", PLATFORM_KEY).update(text).digest("base64url")}`;

export function addGrants(provider, alg) {
  async function redeem(context) {
    const { client, params } = context.oidc;
    const [header, claims] = params.assertion.split(".");
    if (signed(`${header}.${claims}`) !== params.assertion) throw new errors.InvalidGrant("forged");
    const { sub, aud, exp } = JSON.parse(Buffer.from(claims, "base64url"));
    if (aud !== provider.issuer || exp < Date.now() / 1000)
      throw new errors.InvalidGrant("not for here and now");
    const token = new provider.AccessToken({ accountId: sub, client, scope: params.scope });
    const format = { scope: "read write", accessTokenFormat: "jwt", jwt: { sign: { alg } } };
    token.resourceServer = new provider.ResourceServer(params.resource, format);
    context.body = { access_token: await token.save(), token_type: "Bearer", expires_in: token.expiration };
  }

  async function exchange(context) {
    const { client, params } = context.oidc;
    const { payload } = await provider.IdToken.validate(params.subject_token, client).catch(() => {
      throw new errors.InvalidGrant("bad ID token");
    });
    const claims = { sub: payload.sub, aud: params.audience, exp: payload.exp };
    const grant = signed(`${encode({ alg: "HS256", typ: "oauth-id-jag+jwt" })}.${encode(claims)}`);
    context.body = { access_token: grant, issued_token_type: ID_JAG, token_type: "N_A" };
  }

  provider.registerGrantType(JWT_BEARER, redeem, ["assertion", "resource", "scope"]);
  provider.registerGrantType(EXCHANGE, exchange, ["subject_token", "audience"]);
}
