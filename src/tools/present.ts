/** Turns a tool's outcome into the result that the model reads. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { PermanentError, ToolError } from "../errors/colours.ts"
import { maskJson, secretsIn } from "../errors/secrets.ts"
import { safeText } from "../errors/text.ts"
import type { JsonCodec } from "../writes/definition.ts"
import type { Outcome } from "./pipeline.ts"
import { excerptJson, plainJson } from "./plainJson.ts"
import type * as Tool from "./Tool.ts"
import * as ToolResult from "./ToolResult.ts"
import { reportBug } from "./userCode.ts"

const isEmpty = (json: Schema.Json): boolean => {
  if (typeof json === "string") return json.trim() === ""
  return json === null || (Predicate.isObjectOrArray(json) && Object.keys(json).length === 0)
}

const describe = (tool: Tool.Any, json: Schema.Json, { degraded }: Outcome<unknown>): ToolResult.Success => {
  if (degraded) {
    const message = `This is a fallback, and may be stale or partial. The live call failed: ${degraded.message}`
    return { status: "degraded", result: json, message: safeText(message) }
  }
  if (!isEmpty(json)) return { status: "ok", result: json }
  const done =
    tool.kind === "write" ? "The write was made, and its result is empty." : "The call worked, and its result is empty."
  return { status: "empty", result: json, message: tool.polling ? done : `${done} Asking again will not change that.` }
}

const encode = <A>(codec: JsonCodec<A>, value: A): Effect.Effect<Schema.Json, Schema.SchemaError> =>
  codec.encode(value).pipe(
    Effect.map((json) => maskJson(json, value)),
    // A schema such as Unknown admits values that it has no JSON for.
    Effect.catchIf(
      () => codec.is(value),
      () => Effect.sync(() => plainJson(value))
    )
  )

const MISFIT = "The write was made. Its result did not have the expected form, and is shown as it came."

/** A result that does not fit its schema fails a read. It never makes a finished write look failed. */
export const presentSuccess = <A>(
  tool: Tool.Any,
  codec: JsonCodec<A>,
  outcome: Outcome<A>
): Effect.Effect<ToolResult.Success, PermanentError> =>
  encode(codec, outcome.value).pipe(
    Effect.map((json) => describe(tool, json, outcome)),
    Effect.catchCause((cause) =>
      tool.kind === "read"
        ? reportBug(tool.name, cause, "no")
        : Effect.succeed<ToolResult.Success>({ status: "ok", result: excerptJson(outcome.value, []), message: MISFIT })
    ),
    Effect.map((result) => (outcome.replayed ? { ...result, replayed: true } : result))
  )

/** `params` holds the secrets, if any, that a service may have echoed into a partial result. */
export const presentError = (error: ToolError, params: unknown): ToolResult.Failure => {
  const result = ToolResult.fromError(error)
  const secrets = error.partialResult === undefined ? [] : secretsIn(params)
  return secrets.length === 0 ? result : { ...result, partial_result: excerptJson(error.partialResult, secrets) }
}
