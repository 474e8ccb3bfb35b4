import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"

/** A model's arguments as JSON, or a message for the model that says why they are not. It never throws. */
export const parseArguments = (raw: unknown): Result.Result<Schema.Json, string> =>
  Result.try({
    try: (): Schema.Json => JSON.parse(typeof raw === "string" ? raw : JSON.stringify(raw ?? {})),
    catch: () => "The arguments are not valid JSON."
  })
