// Answers a gateway's challenge with a token from its issuer, by @cloudflare/privacypass-ts.
// Arguments: the gateway's URL, the issuer's URL, a JWT and a report in hex.
// It prints the status of each try: the first has no token.
import {
  AuthorizationHeader,
  PRIVATE_TOKEN_ISSUER_DIRECTORY,
  WWWAuthenticateHeader,
  publicVerif,
  sendTokenRequest,
} from "@cloudflare/privacypass-ts";

const [gateway, issuer, jwt, report] = process.argv.slice(2);
const post = (headers) =>
  fetch(new URL("/reports", gateway), { method: "POST", headers, body: Buffer.from(report, "hex") });

const refused = await post({});
const [{ challenge, tokenKey }] = WWWAuthenticateHeader.parse(refused.headers.get("www-authenticate"));
const directory = await (await fetch(new URL(PRIVATE_TOKEN_ISSUER_DIRECTORY, issuer))).json();

const client = new publicVerif.Client(publicVerif.BlindRSAMode.PSS);
const request = await client.createTokenRequest(challenge, tokenKey);
const response = await sendTokenRequest(
  request.serialize(),
  new URL(directory["issuer-request-uri"], issuer),
  new Headers({ authorization: `Bearer ${jwt}` }),
);
const token = await client.finalize(client.deserializeTokenResponse(response));

// Its `toString` quotes the token only when asked to, so both spellings are tried.
const header = new AuthorizationHeader(token);
const statuses = [refused.status];
for (const quoted of [true, false]) {
  statuses.push((await post({ authorization: header.toString(quoted) })).status);
}
console.log(statuses.join(" "));
