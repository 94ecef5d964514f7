// Many endpoints, and the tool box over them. The core starts, isolates and routes.

import { compute, Handle } from "../calls.js";
import { MCPError, MCPErrorCode, messageOf } from "../errors.js";
import type {
  BridgeConfig,
  FleetStatus,
  MountedProtocolBridge,
  ServerConfig,
  ServerFleet,
  ToolBox,
  ToolCall,
  ToolDescriptor,
  ToolOutcome,
} from "./contract.js";
import { ServerEndpointImpl, written } from "./endpoint.js";

const MOUNT = Symbol("mount");

/** The {@link ServerFleet} that {@link startServerFleet} makes. It is empty until started. */
export class ServerFleetImpl implements ServerFleet, AsyncDisposable {
  readonly #handle = new Handle(compute<{ handle: number }>("createServerFleet").handle);
  #config: BridgeConfig | undefined;
  #endpoints: readonly ServerEndpointImpl[] = [];

  /** Closes any earlier endpoints, then connects these servers in parallel. */
  async start(config: BridgeConfig): Promise<void> {
    const servers = [...config.servers];
    await this.#handle.call("start", { servers: servers.map(written), inheritEnv: true });
    this.#config = { servers };
    const members = this.#handle.now<{ handle: number; index: number }[]>("endpoints");
    this.#endpoints = members.map(
      ({ handle, index }) => new ServerEndpointImpl(servers[index] as ServerConfig, handle),
    );
  }

  /** Starts the servers of the last config again. */
  async spinUp(): Promise<void> {
    if (!this.#config)
      throw new MCPError("the fleet has no config yet: call start(config) first", MCPErrorCode.CONFIG_ERROR);
    await this.start(this.#config);
  }

  /** Closes every endpoint. */
  async tearDown(): Promise<void> {
    await this.#handle.call("close");
  }

  /** The same as {@link tearDown}. */
  close(): Promise<void> {
    return this.tearDown();
  }

  /** Gives the endpoint with this `id`, if there is one. */
  endpoint(server: string): ServerEndpointImpl | undefined {
    return this.#endpoints.find(({ id }) => id === server);
  }

  /** Gives every endpoint, in the order of the config. */
  endpoints(): readonly ServerEndpointImpl[] {
    return [...this.#endpoints];
  }

  /** Gives each endpoint's status, by `id`. */
  status(): FleetStatus {
    return Object.fromEntries(this.#endpoints.map((endpoint) => [endpoint.id, endpoint.status()]));
  }

  /** Closes every endpoint at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.tearDown();
  }

  /** @internal The box holds the handle, so its tools outlive this object. */
  async [MOUNT](): Promise<ToolBox> {
    const handle = this.#handle;
    const descriptors = await handle.call<ToolDescriptor[]>("mount");
    return {
      descriptors: () => [...descriptors],
      runner: { run: (call, signal) => run(handle, call, signal) },
    };
  }
}

async function run(fleet: Handle, { id, name, input }: ToolCall, signal?: AbortSignal): Promise<ToolOutcome> {
  type Outcome = Omit<ToolOutcome, "id">;
  const unfinished = (reason?: string) => ({
    id,
    ...compute<Outcome>("unfinishedOutcome", { name, reason }),
  });
  if (signal?.aborted) return unfinished();
  try {
    return { id, ...(await fleet.call<Outcome>("runTool", { name, input }, { signal })) };
  } catch (error) {
    return unfinished(signal?.aborted ? "cancelled" : messageOf(error));
  }
}

/** Connects all servers in parallel. One that fails stays in the fleet, faulted. */
export async function startServerFleet(config: BridgeConfig): Promise<ServerFleetImpl> {
  const fleet = new ServerFleetImpl();
  await fleet.start(config);
  return fleet;
}

/** Starts a fleet, and puts the tools of its ready servers in a box as `{id}__{tool}`. */
export async function mountProtocolBridge(
  config: BridgeConfig,
): Promise<MountedProtocolBridge & { readonly fleet: ServerFleetImpl }> {
  const fleet = await startServerFleet(config);
  return { box: await fleet[MOUNT](), fleet };
}
