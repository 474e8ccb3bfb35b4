import * as Context from "effect/Context"

/** One attempt of a write, as its transports see it. */
export interface Send {
  readonly idempotencyKey: string
  /** The requests of this attempt that may have changed something. Once there is one, no other failure is certain. */
  changes: number
}

/** The attempt whose `run` this fiber is in. It is unset in `verify`. */
export const CurrentSend: Context.Reference<Send | undefined> = Context.Reference<Send | undefined>(
  "effect-triage/CurrentSend",
  { defaultValue: () => undefined }
)
