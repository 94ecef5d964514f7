// The client that the conformance suite drives. Its last argument is the server's URL.
import { once } from "node:events";
import { get } from "node:http";
import { MCPClient } from "../../bindings/node/dist/index.mjs";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const grants = {
  "client-credentials": "client_credentials",
  wif: "jwt_bearer",
  enterprise: "token_exchange",
};

/** In place of a browser: the suite's issuer redirects at once. */
async function consent({ url }) {
  const [response] = await once(get(url, { agent: false }), "response");
  return response.resume().headers.location;
}

function options() {
  if (scenario.startsWith("auth/")) {
    const document = "https://conformance-test.local/client-metadata.json";
    const oauth = {
      grant: Object.entries(grants).find(([name]) => scenario.includes(name))?.[1],
      clientId: context.client_id,
      clientSecret: context.client_secret,
      privateKey: context.private_key_pem,
      signingAlgorithm: context.signing_algorithm,
      workloadToken: context.valid_jwt,
      idToken: context.idp_id_token,
      idpIssuer: context.idp_issuer,
      idpClientId: context.idp_client_id,
      // Another scenario would try to fetch the document, off this machine.
      clientMetadataUrl: scenario === "auth/basic-cimd" ? document : undefined,
    };
    return { oauth, onSignIn: consent };
  }
  const content = scenario === "sep-2322-client-request-state" ? { confirmed: true } : {};
  return {
    roots: [],
    onElicitation: () => ({ action: "accept", content }),
    onSampling: () => ({ role: "assistant", content: { type: "text", text: "Yes." }, model: "none" }),
  };
}

const client = new MCPClient({ name: "conformance", config: { url: process.argv.at(-1) }, ...options() });

async function followSkill() {
  const [skill] = await client.listSkills();
  await client.readSkill(skill);
  await client.readSkill(skill, "references/FORMS.md");
}

const actions = {
  tools_call: () => client.callTool("add_numbers", { a: 2, b: 3 }),
  "elicitation-sep1034-client-defaults": () => client.callTool("test_client_elicitation_defaults"),
  "sse-retry": () => client.callTool("test_reconnection"),
  async "sep-2322-client-request-state"() {
    for (const name of ["echo_state", "no_state", "unrelated", "no_result_type"]) {
      await client.callTool(`test_mrtr_${name}`);
    }
  },
  async "http-standard-headers"(tools) {
    for (const { name } of tools) await client.callTool(name);
    for (const { uri } of await client.listResources()) await client.readResource(uri);
    for (const { name } of await client.listPrompts()) await client.getPrompt(name);
  },
  async "http-custom-headers"() {
    for (const call of context.toolCalls) await client.callTool(call.name, call.arguments);
  },
  async "http-invalid-tool-headers"(tools) {
    for (const { name } of tools) await client.callTool(name, { region: "us-west1" });
  },
  "json-schema-2020-12-preservation"(tools) {
    const { inputSchema } = tools.find(({ name }) => name === "json_schema_2020_12_tool");
    return client.callTool("json_schema_echo", { schema: inputSchema });
  },
  "sep-2640-client-no-prefetch": () => client.listSkills(),
  "sep-2640-client-verify-digest": followSkill,
  "sep-2640-client-verify-size": followSkill,
  "sep-2640-client-verify-frontmatter": followSkill,
  auth: () => client.callTool("test-tool"),
};

await client.connect();
const tools = await client.listTools();
await actions[scenario.split("/")[0]]?.(tools);
console.log("finished on", client.protocolVersion);
await client.disconnect();
