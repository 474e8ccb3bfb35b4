import type { Write } from "../tools/writing.ts"
import type { ResultShape } from "./result/shape.ts"
import type { Viewer } from "./ui/layout.ts"
import type { WaitingList } from "./waiting.ts"

/** A write tool that the dashboard was given. Its services are provided around every request. */
export interface MountedTool {
  readonly description: string
  readonly write: Write<unknown, unknown, never>
  readonly result: ResultShape
  /** Whether a schema of the tool has a `Redacted` field. */
  readonly hasSecrets: boolean
}

/** What all requests share. */
export interface Site {
  /** By the name that their records are stored as. */
  readonly tools: ReadonlyMap<string, MountedTool>
  readonly waiting: WaitingList
}

/** One request from a person who is signed in. */
export interface Visit extends Site, Viewer {
  readonly now: number
  readonly query: URLSearchParams
}
