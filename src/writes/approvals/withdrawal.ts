/** A person takes back a request, a grant or a denial. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import type { Standing } from "../reading.ts"
import { standingOf } from "../reading.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../store/access.ts"
import type { Stores } from "./ending.ts"
import { endRequest } from "./ending.ts"
import type { Ending, Request } from "./request.ts"
import { findRequest, isStandingDenial, isUnended, writeIdOfApproval } from "./request.ts"
import { lift } from "./transitions.ts"

const MAX_TRIES = 16

const MADE = "its write has been made"

const UNANSWERED = "its write may have been made"

const BY_OLDER_RELEASE = "a process of the second 0.1.0 may have sent its write"

const whyUnderWay: Record<Standing, string> = {
  sending: "its write is being sent",
  "in-doubt": "its write was sent and may have landed",
  applied: MADE,
  "not-applied": "its write was sent, and the refusal that it got is not yet confirmed",
  unconfirmed: UNANSWERED
}

const tooLate = (why: string) =>
  permanent({ code: "key_conflict", message: `It is too late to withdraw this grant, because ${why}.` })

/** For a request that can no longer be changed: why something may have been sent under it. */
const whyUsed = ({ state, decision, ending }: Request): string | undefined => {
  if (state === "spent") return MADE
  if (ending?.mayHaveLanded) return UNANSWERED
  // This release gives every grant that it ends an `ending`.
  return decision?.granted && ending === undefined ? BY_OLDER_RELEASE : undefined
}

export const withdrawRequest = /* @__PURE__ */ Effect.fnUntraced(function* (
  stores: Stores,
  approvalId: string,
  ending: Ending
): Effect.fn.Return<void, Classified> {
  const { approvals } = stores
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* withStoreTimeout(() => approvals.read(writeIdOfApproval(approvalId)))
    let request = findRequest(record, approvalId)
    if (!record || !request) return yield* permanent({ code: "not_found", message: "There is no such request." })
    const at = yield* stamp
    if (isStandingDenial(request, at.now)) {
      const lifted = lift(record, request, ending, at)
      if (yield* withStoreTimeout(() => approvals.compareAndSet(record.version, lifted))) return
      continue
    }
    if (request.state === "taken") return yield* tooLate(BY_OLDER_RELEASE)
    if (request === record.current && isUnended(request)) {
      const ended = yield* endRequest(stores, record, ending, true)
      if (ended._tag === "Beaten") continue
      if (ended._tag === "UnderWay") return yield* tooLate(whyUnderWay[standingOf(ended.write, at.now)])
      request = ended.record.current
    }
    const why = whyUsed(request)
    return why === undefined ? undefined : yield* tooLate(why)
  }
  return yield* storeUnavailable("The request kept changing. It has not been withdrawn.")
})
