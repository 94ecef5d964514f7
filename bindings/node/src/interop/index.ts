// The `indusagi-mcp/interop` entry: endpoints, fleets and tool boxes over the same core.

export type {
  BridgeConfig,
  EndpointPhase,
  EndpointStatus,
  FleetStatus,
  MountedBridge,
  MountedProtocolBridge,
  RemoteCallResult,
  RemoteTool,
  RemoteToolRef,
  ServerConfig,
  ServerEndpoint,
  ServerFleet,
  SseServerConfig,
  StdioServerConfig,
  ToolBox,
  ToolCall,
  ToolDescriptor,
  ToolOutcome,
  TransportKind,
} from "./contract.js";
export {
  createServerEndpoint,
  isTerminalPhase,
  isUsablePhase,
  QUALIFIER,
  qualifyToolName,
  ServerEndpointImpl,
} from "./endpoint.js";
export { type FaultKind, isProtocolFault, ProtocolFault, protocolFault } from "./fault.js";
export { mountProtocolBridge, ServerFleetImpl, startServerFleet } from "./fleet.js";
export { createProviderHost, type HostTransport, type ProviderHost, type ProviderHostInfo } from "./host.js";
export { normalizeSchema } from "./schema.js";
