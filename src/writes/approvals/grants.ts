/** Finds the grants whose write is still to be made. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Classified } from "../../errors/colours.ts"
import { isIn, isUnsettled } from "../reading.ts"
import { withStoreTimeout } from "../store/access.ts"
import { IdempotencyStore } from "../store/IdempotencyStore.ts"
import { readWrite } from "./ending.ts"
import type { ApprovalRecord } from "./request.ts"
import { isActive, isTaken } from "./request.ts"
import type { ApprovalStore, OpenPage } from "./service.ts"
import { placeOf } from "./service.ts"

/**
 * Only the write's record says what became of a grant that a call has taken. If the context has no store of writes,
 * such a grant is listed until it ends.
 */
const isUnsent = /* @__PURE__ */ Effect.fnUntraced(function* (approvals: ApprovalStore, record: ApprovalRecord) {
  const writes = Option.getOrUndefined(yield* Effect.serviceOption(IdempotencyStore))
  const write = writes && isTaken(record.current) ? yield* readWrite({ approvals, writes }, record) : undefined
  return !isIn(write, "Applied") && !isUnsettled(write)
})

/** A write that is being sent or is in doubt is left out. If it is ruled out, its grant is listed again. */
export const listUnsentGrants = /* @__PURE__ */ Effect.fnUntraced(function* (
  approvals: ApprovalStore,
  page: OpenPage
): Effect.fn.Return<Array<ApprovalRecord>, Classified> {
  const found: Array<ApprovalRecord> = []
  for (let { after } = page; ;) {
    const limit = page.limit - found.length
    const records = yield* withStoreTimeout(() => approvals.listGranted({ ...page, limit, after }))
    for (const record of records)
      if (isActive(record, page.now) && (yield* isUnsent(approvals, record))) found.push(record)
    const last = records.at(-1)
    // Requests made since the list began could keep it going for ever.
    if (!last || records.length < limit || found.length >= page.limit || last.current.requestedAt > page.now)
      return found
    after = placeOf(last)
  }
})

export const listRequests = (
  approvals: ApprovalStore,
  state: "open" | "granted",
  page: OpenPage
): Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified> =>
  state === "open" ? withStoreTimeout(() => approvals.listOpen(page)) : listUnsentGrants(approvals, page)
