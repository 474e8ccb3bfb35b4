/** Deliberate repeats of one key. Each occurrence is a write of its own, and they are made in order. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { ToolError } from "../errors/colours.ts"
import { asUnsent, permanent } from "../errors/construct.ts"
import type { WriteCall } from "./definition.ts"
import { dangerous } from "./failures.ts"
import { writeIdOf } from "./keys.ts"
import { doubtOf, isIn, isLeased } from "./reading.ts"
import { withStoreTimeout } from "./store/access.ts"
import { awaitOwner, awaitVerdict } from "./waiting.ts"

const MAX_ROUNDS = 8

const readOccurrence = <P, A, R>({ store, intent, deadlineAt }: WriteCall<P, A, R>, occurrence: number) =>
  Effect.mapError(
    withStoreTimeout(() => store.read(writeIdOf(intent.scope, intent.tool, intent.key, occurrence)), deadlineAt),
    asUnsent
  )

const refuse = (why: string) => permanent({ code: "invalid_param", message: `${why} Nothing was sent.` })

/** Succeeds if this occurrence may be claimed: it is within the maximum, and the one before it is applied. */
export const requireEarlierOccurrence = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>
): Effect.fn.Return<void, ToolError, R> {
  const { write, intent, deadlineAt } = call
  const { occurrence, tool } = intent
  if (occurrence > write.maxOccurrences) {
    return yield* refuse(`occurrence ${occurrence} is past the maximum of ${write.maxOccurrences} for ${tool}.`)
  }
  let earlier = yield* readOccurrence(call, occurrence - 1)
  for (let round = 0; !isIn(earlier, "Applied"); round++) {
    if (earlier === undefined || earlier.state._tag === "NotApplied") {
      return yield* refuse(
        `occurrence ${occurrence} cannot be made, because occurrence ${occurrence - 1} has not been.`
      )
    }
    if (round === MAX_ROUNDS) return yield* dangerous(earlier, "other calls kept changing its record", undefined)
    const now = yield* Clock.currentTimeMillis
    const doubt = doubtOf(earlier, now)
    if (isLeased(earlier, now) || doubt === undefined) {
      earlier = yield* awaitOwner(call, earlier, Math.min(now + write.timeout + write.verifyFor, deadlineAt))
    } else {
      const { record, stored } = yield* awaitVerdict(call, earlier, doubt, undefined)
      earlier = stored ? record : yield* readOccurrence(call, occurrence - 1)
    }
  }
})

/** The first unused occurrence after this one, if one is left. It is only advice, so a store that fails gives none. */
export const nextOccurrence = /* @__PURE__ */ Effect.fnUntraced(
  function* <P, A, R>(call: WriteCall<P, A, R>) {
    for (let next = call.intent.occurrence + 1; next <= call.write.maxOccurrences; next++) {
      const record = yield* readOccurrence(call, next)
      if (record === undefined || isIn(record, "NotApplied")) return next
    }
    return undefined
  },
  Effect.orElseSucceed(() => undefined)
)
