/** Turns a tool's outcome into the result that the model reads. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { PermanentError, ToolError } from "../../errors/colours.ts"
import { maskJson, mayHoldSecrets, secretsIn } from "../../redaction/secrets.ts"
import { safeText } from "../../redaction/text.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { JsonCodec } from "../../writes/definition.ts"
import type { Outcome } from "../../tools/call.ts"
import { checkResult } from "../../tools/standardSchema/codec.ts"
import { standardOf } from "../../tools/standardSchema/standardSchema.ts"
import { adviceOnRepeating } from "./repeats.ts"
import { excerptJson, plainJson } from "./plainJson.ts"
import type * as Tool from "../../tools/Tool.ts"
import * as ToolResult from "./ToolResult.ts"
import { reportBug } from "../../tools/userCode.ts"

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

/** Schema would walk an untyped value without any bound, only to hand it back. */
const isUntyped = (ast: SchemaAST.AST): boolean => SchemaAST.isUnknown(ast) && !ast.checks && !ast.encoding

const encode = <A>(codec: JsonCodec<A>, value: A): Effect.Effect<unknown, Schema.SchemaError> => {
  // A Standard Schema's stored form marks values such as dates, and the model must get plain JSON.
  const standard = standardOf(codec.schema)
  if (standard) return checkResult(codec.schema, standard, value)
  if (isUntyped(codec.schema.ast)) return Effect.succeed(value)
  // A value can fit its schema and still have no JSON form, as a Date in an Unknown field does. It is then decoded
  // instead, which still removes the fields that the schema does not name.
  return Effect.catch(codec.encode(value), () => Schema.decodeUnknownEffect(Schema.toType(codec.schema))(value))
}

const withMessage = (result: ToolResult.Success, message: string): ToolResult.Success => ({
  ...result,
  message: result.message === undefined ? message : `${result.message} ${message}`
})

const asReplay = (result: ToolResult.Success, { madeAt, nextOccurrence }: Outcome<unknown>): ToolResult.Success => {
  const when = madeAt === undefined ? "earlier" : `at ${new Date(madeAt).toISOString()}`
  const message = `This write was already made ${when}. Nothing was sent now.${adviceOnRepeating(nextOccurrence)}`
  return { ...withMessage(result, message), replayed: true, ...(nextOccurrence && { next_occurrence: nextOccurrence }) }
}

/** Past `limit`, a result becomes the start of its text, or of its JSON text. */
export const withinLimit = (result: ToolResult.Success, limit: number | undefined): ToolResult.Success => {
  if (limit === undefined) return result
  const text = typeof result.result === "string" ? result.result : JSON.stringify(result.result)
  if (text.length <= limit) return result
  const message = `The result has ${text.length} characters, and was cut to its first ${limit}.`
  return { ...withMessage(result, message), result: text.slice(0, limit).replace(/[\uD800-\uDBFF]$/, "") }
}

const MISFIT = "The write was made. Its result did not have the expected form"

const presentMisfit = (tool: Tool.Any, value: unknown, secrets: ReadonlyArray<string>): ToolResult.Success =>
  // In a result that does not fit its schema, a secret would look like any other field, so such a result is not shown.
  mayHoldSecrets(tool.success.ast)
    ? { status: "ok", result: null, message: `${MISFIT}, and is left out.` }
    : { status: "ok", result: excerptJson(value, secrets), message: `${MISFIT}, and is shown as it came.` }

/**
 * A result that does not fit its schema fails a read. It never makes a finished write look failed. `params` holds the
 * secrets, if any, that a service may have echoed.
 */
export const presentSuccess = <A>(
  tool: Tool.Any,
  codec: JsonCodec<A>,
  outcome: Outcome<A>,
  params: unknown
): Effect.Effect<ToolResult.Success, PermanentError> => {
  const { value } = outcome
  const secrets = secretsIn(params)
  return encode(codec, value).pipe(
    Effect.map((encoded) => describe(tool, maskJson(plainJson(encoded), value, secrets), outcome)),
    Effect.catchCause((cause) =>
      tool.kind === "read"
        ? reportBug(tool.name, cause, "no", params)
        : Effect.as(
            logProblem("Warn", "A write's result does not fit its schema.", { tool: tool.name }, cause, secrets),
            presentMisfit(tool, value, secrets)
          )
    ),
    Effect.map((result) => (outcome.replayed ? asReplay(result, outcome) : result))
  )
}

/** It throws for an object that has the tag of a coloured error and lacks its fields. */
export const presentError = (error: ToolError, params: unknown): ToolResult.Failure => {
  const result = ToolResult.fromError(error)
  if (typeof result.suggested_action !== "string") throw new TypeError("The error has no known code.", { cause: error })
  const secrets = error.partialResult === undefined ? [] : secretsIn(params)
  return secrets.length === 0 ? result : { ...result, partial_result: excerptJson(error.partialResult, secrets) }
}
