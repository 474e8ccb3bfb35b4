/**
 * The engine finds a step's stored outcome by its name. So two steps must never share a name, a replay must find the
 * same name again, and the way that names are made can never change.
 */
import * as Effect from "effect/Effect"
import { digest } from "../../internal/canonical.ts"
import * as Check from "../../internal/options.ts"
import { beginCall } from "../../tools/call.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { internalsOf } from "../../tools/internals.ts"
import { occurrenceOf } from "../../tools/invoke.ts"
import type { Any } from "../../tools/types.ts"
import { paramsHashOf, writeIdOf } from "../../writes/keys.ts"
import type { Engine } from "./memos.ts"
import { isSkipped } from "./races.ts"
import { currentReplay } from "./replay.ts"
import { setsState } from "./step.ts"

export interface Identity {
  /** What tells this call from a different one. It is also the step's name, unless the user gives one. */
  readonly text: string
  /** The write that the call makes, if the tool has a key. */
  readonly writeId?: string
  /** Set if `text` stays the same when a replay computes other parameters. */
  readonly isStable?: boolean
}

const hashed = (tool: Any, ...parts: ReadonlyArray<string>): Identity => ({
  text: `${tool.name}/${digest(JSON.stringify(parts)).slice(0, 32)}`
})

/**
 * A write with a key is identified by that key, so it keeps its name if a replay computes other parameters. A write that
 * sets a state has no key, so it is identified by its `position` if it has one. Any other call is identified by its parameters.
 */
export const identityOf = <R>(
  tool: Any<R>,
  params: unknown,
  scope: string,
  position: string | undefined
): Effect.Effect<Identity, never, R> =>
  Effect.withFiber((fiber): Effect.Effect<Identity, unknown, R> => {
    const { identify } = internalsOf("Durable.call", tool)
    if (setsState(tool) && position !== undefined) {
      return Effect.succeed({ ...hashed(tool, scope, "after", position), isStable: true })
    }
    if (identify && !setsState(tool)) {
      const intent = identify(params, beginCall(fiber, {}))
      return Effect.map(intent, ({ scope: own, tool: storedAs, key, writeId }) => ({
        // Every occurrence goes by the name of the first, as it did in earlier releases.
        text: `${storedAs}/${writeId}`,
        writeId: writeIdOf(own, storedAs, key, occurrenceOf(tool)),
        isStable: true
      }))
    }
    return Effect.map(jsonCodec(tool.parameters).encode(params), (json) =>
      hashed(tool, scope, paramsHashOf(json, params))
    )
    // If the parameters are invalid, any name will do. The call itself will fail, and say why.
  }).pipe(Effect.orElseSucceed(() => ({ text: `${tool.name}/invalid` })))

/** The same call made again, as in a loop that polls, is a new step. So each use of a name gets a number. */
export const nextName = Effect.fnUntraced(function* (
  identity: Identity,
  given: string | undefined
): Effect.fn.Return<string, never, Engine> {
  const { names, reservedNames } = yield* currentReplay
  const base = given ?? identity.text
  const used = names.get(base) ?? { identity: identity.text, uses: 0 }
  if (used.identity !== identity.text) Check.reject("Durable.call: name", "different for each different call", given)
  names.set(base, used)
  while (true) {
    const name = `${base}/${used.uses++}`
    if (!reservedNames.has(name) && !(yield* isSkipped(name))) return name
  }
})
