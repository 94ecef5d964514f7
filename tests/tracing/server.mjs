// A traced server on stdio. Its tool tells where its span stands.

import { propagation, trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { MCPServer } from "../../bindings/node/dist/index.mjs";

new NodeTracerProvider().register();
const server = new MCPServer({ name: "traced" }).tool("where", {}, () => {
  const { parentSpanContext, attributes } = trace.getActiveSpan();
  const tenant = propagation.getActiveBaggage()?.getEntry("tenant")?.value;
  return { structuredContent: { ...parentSpanContext, attributes, tenant } };
});
await server.startStdio();
