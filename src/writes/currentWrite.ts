import * as Context from "effect/Context"

/** The idempotency key of the write whose `run` this fiber is in. Transports read it; it is unset in `verify`. */
export const CurrentIdempotencyKey: Context.Reference<string | undefined> = Context.Reference<string | undefined>(
  "effect-triage/CurrentIdempotencyKey",
  { defaultValue: () => undefined }
)
