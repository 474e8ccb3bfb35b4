/** A call that has no request of its own ends the one that its write has, and asks anew if it needs approval. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { isIn } from "../reading.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../store/access.ts"
import { endRequest, readWrite, REPLACED } from "./ending.ts"
import type { Gate } from "./gateAccess.ts"
import { contended, isAboutThisRecord, save, storesOf } from "./gateAccess.ts"
import { denied } from "./refusals.ts"
import type { ApprovalRecord, Request } from "./request.ts"
import { isUnended, MAX_EARLIER } from "./request.ts"
import type { ApprovalDesk } from "./service.ts"
import type { Asking } from "./transitions.ts"
import { ask, earlierOf } from "./transitions.ts"

/** Someone else has changed the requests first, so they must be read again. */
export type Beaten = "beaten"

const isSpentOnThisRecord = (gate: Gate, record: ApprovalRecord): boolean =>
  record.current.state === "spent" && isAboutThisRecord(gate, record)

/** Ends the latest request, if it is open or granted, and gives the requests as they then stand. */
export const endLatest = /* @__PURE__ */ Effect.fnUntraced(function* (
  gate: Gate,
  desk: ApprovalDesk,
  record: ApprovalRecord | undefined
): Effect.fn.Return<ApprovalRecord | undefined | Beaten, Classified> {
  if (record === undefined || !isUnended(record.current)) return record
  const ended = yield* endRequest(storesOf(gate, desk), record, REPLACED)
  if (ended._tag === "Beaten") return "beaten"
  // Another call has claimed the write since this one read its record. The caller reads it again, and finds that claim.
  if (ended._tag === "UnderWay" || isSpentOnThisRecord(gate, ended.record)) return yield* contended(gate)
  return ended.record
})

/** Opens a request in place of the latest. If it may not ask, it fails before it has ended anything. */
export const askAnew = /* @__PURE__ */ Effect.fnUntraced(function* (
  gate: Gate,
  desk: ApprovalDesk,
  record: ApprovalRecord | undefined,
  need: Pick<Asking, "reason" | "reopenings" | "overLimits">
): Effect.fn.Return<Request | Beaten, Classified> {
  const { status, deadlineAt } = gate
  const { intent } = status
  const { store, maxOpen, expiresAfter } = desk
  // Another call may have made the write since this one read its record. Nobody must be asked about it again.
  if (record && isSpentOnThisRecord(gate, record) && isIn(yield* readWrite(storesOf(gate, desk), record), "Applied")) {
    return yield* contended(gate)
  }
  const now = yield* Clock.currentTimeMillis
  if (earlierOf(record, now) === undefined) {
    return yield* denied(status, undefined, `over ${MAX_EARLIER} requests for it were denied.`)
  }
  if (yield* withStoreTimeout(() => store.hasOpen(maxOpen, now), deadlineAt)) {
    const full = `${maxOpen} requests are waiting for approval already, which is the limit (maxOpen).`
    return yield* storeUnavailable(`${intent.tool} was not sent, and no approval was asked for. ${full}`)
  }
  const previous = yield* endLatest(gate, desk, record)
  if (previous === "beaten") return previous
  const next = ask(previous, { ...gate, ...need, intent, expiresAfter }, yield* stamp)
  return next && (yield* save(gate, desk, previous, next)) ? next.current : "beaten"
})
