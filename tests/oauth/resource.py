"""The mock's server, taking the tokens of a real issuer. PyJWT checks them, and the DPoP proofs."""

import base64
import hashlib
import json
import time

import httpx2
import jwt
from oauth.provider import Grant, Provider, Reply, Seen


def digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


class Resource(Provider):
    """`holders` lists the claims of each token that it let in."""

    def __init__(self, issuer: str) -> None:
        super().__init__()
        self.resource_metadata["authorization_servers"] = [issuer]
        self.keys = jwt.PyJWKSet.from_dict(httpx2.get(f"{issuer}/jwks", trust_env=False).json())
        self.nonce = "first"
        self.holders: list[dict] = []
        self._proofs: set[str] = set()
        self._ended: set[str] = set()

    def expire(self) -> None:
        self._ended |= {claims["jti"] for claims in self.holders}

    def admit(self, seen: Seen) -> Grant | Reply:
        scheme, _, token = seen.headers.get("authorization", "").partition(" ")
        if not token or (self.scheme, scheme) == ("DPoP", "Bearer"):
            return self.challenge(401)
        claims = jwt.decode(token, self.keys[jwt.get_unverified_header(token)["kid"]], audience=self.url)
        assert (scheme == "DPoP") == ("cnf" in claims) == ("dpop" in seen.headers)
        if scheme == "DPoP" and self._proof(seen, token, claims["cnf"]["jkt"]).get("nonce") != self.nonce:
            return 401, {"WWW-Authenticate": 'DPoP error="use_dpop_nonce"', "DPoP-Nonce": self.nonce}, b""
        if claims["jti"] in self._ended:
            return self.challenge(401)
        self.holders.append(claims)
        return Grant(claims["client_id"], claims["scope"].split())

    def _proof(self, seen: Seen, token: str, thumbprint: str) -> dict:
        header = jwt.get_unverified_header(seen.headers["dpop"])
        proof = jwt.decode(seen.headers["dpop"], jwt.PyJWK(header["jwk"]), ["ES256"])
        assert header["typ"] == "dpop+jwt" and abs(proof["iat"] - time.time()) < 60
        assert digest(json.dumps(header["jwk"], sort_keys=True, separators=(",", ":"))) == thumbprint
        assert (proof["htm"], proof["htu"], proof["ath"]) == (seen.method, self.url, digest(token))
        assert proof["jti"] not in self._proofs
        self._proofs.add(proof["jti"])
        return proof
