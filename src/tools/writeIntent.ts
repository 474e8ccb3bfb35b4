/** Which write a call would make. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { isClassified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { onAnyFailure } from "../internal/onAnyFailure.ts"
import type { JsonCodec } from "../writes/definition.ts"
import { paramsHashOf, writeIdOf } from "../writes/keys.ts"
import type { Intent } from "../writes/transitions.ts"
import type { Call } from "./call.ts"
import { reportBug } from "./userCode.ts"

const invalid = (why: string) => permanent({ code: "invalid_param", message: `${why} Nothing was sent.` })

const problemWithKey = (tool: string, key: unknown): Effect.Effect<never, Classified> | undefined => {
  if (typeof key !== "string") return Effect.die(new TypeError(`key must return a string, got ${typeof key}`))
  return key.trim() === "" ? invalid(`The parameters that identify this ${tool} write are empty.`) : undefined
}

/** Succeeds with what a tool's `key` gave, if that can identify a write. */
export const checkedKey = (tool: string, key: string): Effect.Effect<string, Classified> =>
  problemWithKey(tool, key) ?? Effect.succeed(key)

/** `tool` is the name that the write is stored as. */
export const intentOf = <P>(
  tool: string,
  codec: JsonCodec<P>,
  keyOf: (params: P, call: Call, paramsHash: string) => string,
  params: P,
  call: Call
): Effect.Effect<Intent, Classified> => {
  const { scope, occurrence } = call
  const identify = (json: unknown): Effect.Effect<Intent, Classified> => {
    const paramsHash = paramsHashOf(json, params)
    const key = keyOf(params, call, paramsHash)
    const problem = problemWithKey(tool, key)
    if (problem) return problem
    if (!Number.isSafeInteger(occurrence) || occurrence < 1) {
      return invalid(`occurrence must be a whole number, 1 or more, got ${String(occurrence)}.`)
    }
    const writeId = writeIdOf(scope, tool, key, occurrence)
    return Effect.succeed({ writeId, scope, tool, key, occurrence, params: JSON.stringify(json), paramsHash })
  }
  return onAnyFailure(Effect.flatMap(codec.encode(params), identify), (cause) => {
    const problem = Cause.squash(cause)
    if (isClassified(problem) && !Cause.hasDies(cause)) return Effect.fail(problem)
    // They fit the schema already, so it is the schema that cannot be stored, and no caller can mend that.
    return Cause.hasInterruptsOnly(cause) ? Effect.interrupt : reportBug(tool, Cause.die(problem), "no", params)
  })
}
