// The interop layer's error, and how the core's errors become one.

import { type ErrorJSON, errorFromJSON, isMCPError } from "../errors.js";

/** What kind of failure a {@link ProtocolFault} is. */
export type FaultKind =
  "transport" | "protocol" | "timeout" | "tool_error" | "not_connected" | "spawn_failed";

/** A failure of an endpoint. Its `cause` is the client's `MCPError`, when there is one. */
export class ProtocolFault extends Error {
  /** This is always `ProtocolFault`, for code that tells errors apart by name. */
  override readonly name = "ProtocolFault";
  /** The kind of failure, for a program to branch on. */
  readonly kind: FaultKind;

  /** Makes a fault of this kind. `cause` is the error behind it. */
  constructor(kind: FaultKind, message: string, cause?: unknown) {
    super(message, cause === undefined ? undefined : { cause });
    this.kind = kind;
  }
}

/** Makes a {@link ProtocolFault}. */
export function protocolFault(kind: FaultKind, message: string, cause?: unknown): ProtocolFault {
  return new ProtocolFault(kind, message, cause);
}

/** Whether a caught value is a {@link ProtocolFault}. */
export function isProtocolFault(value: unknown): value is ProtocolFault {
  return value instanceof ProtocolFault;
}

/** @internal */
export interface FaultJSON {
  kind: FaultKind;
  message: string;
  cause?: ErrorJSON;
}

/** @internal */
export function faultFromJSON({ kind, message, cause }: FaultJSON): ProtocolFault {
  return new ProtocolFault(kind, message, cause ? errorFromJSON(cause) : undefined);
}

/** @internal An endpoint's error carries its fault as `details`; misuse has none, and is thrown as it is. */
export function throwAsFault(error: unknown): never {
  const details = isMCPError(error) ? (error.details as FaultJSON | undefined) : undefined;
  throw details?.kind ? faultFromJSON(details) : error;
}
