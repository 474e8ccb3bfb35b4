/** Where a person finds the writes that wait for approval, and grants, denies or withdraws them. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { permanent } from "../../errors/construct.ts"
import type { Classified } from "../../errors/ToolError.ts"
import { problemWithSignature } from "../limits.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../store/access.ts"
import { IdempotencyStore } from "../store/IdempotencyStore.ts"
import { listRequests } from "./grants.ts"
import { makeMemoryApprovalStore } from "./memoryStore.ts"
import { endingOf } from "./news.ts"
import type { PendingApproval } from "./pendingApproval.ts"
import { toPendingApproval } from "./pendingApproval.ts"
import type { Request } from "./request.ts"
import { findRequest, isOpen, writeIdOfApproval } from "./request.ts"
import type { Options } from "./service.ts"
import { Approvals, deskOf, limitsOf, makeService } from "./service.ts"
import { decide } from "./transitions.ts"
import { withdrawRequest } from "./withdrawal.ts"

export type { PendingApproval } from "./pendingApproval.ts"
export { Approvals } from "./service.ts"
export type { Options, Service } from "./service.ts"

/** Which page of `pending` to give. */
export interface Page {
  /** `"open"` by default. `"granted"` gives the grants whose write is still to be made. */
  readonly state?: "open" | "granted" | undefined
  /** 100 by default. */
  readonly limit?: number | undefined
  /** The last entry of the page before. */
  readonly after?: Pick<PendingApproval, "requestedAt" | "writeId"> | undefined
  readonly scope?: string | undefined
}

/** Who decided, in at most 200 characters, and why, in at most 2,000. The model reads the note of a denial. */
export interface Decision {
  readonly by: string
  readonly note?: string | undefined
}

/**
 * `layerMemory` with limits of your own.
 *
 * ```ts
 * import { Approvals } from "effect-triage"
 *
 * const approvals = Approvals.layerMemoryWith({ expiresAfter: "1 hour" })
 * ```
 */
export const layerMemoryWith = (options: Options): Layer.Layer<Approvals> => {
  const limits = limitsOf("Approvals.layerMemoryWith", options)
  // Decided requests take room too, until they expire.
  const capacity = limits.maxOpen + 100_000
  return Layer.sync(Approvals, () => makeService(makeMemoryApprovalStore(capacity), limits))
}

/** Approvals for tests and single processes. They end with the process; `SqlStore.layerApprovals()` keeps them. */
export const layerMemory: Layer.Layer<Approvals> = /* @__PURE__ */ layerMemoryWith({})

/**
 * The requests that wait for a decision, or the grants that wait to be sent, oldest first. Expired and withdrawn ones are left out.
 *
 * ```ts
 * import { Approvals } from "effect-triage"
 *
 * const forOneShop = Approvals.pending({ scope: "shop-42", limit: 20 })
 * const stillToSend = Approvals.pending({ state: "granted" })
 * ```
 */
export const pending: (page?: Page) => Effect.Effect<Array<PendingApproval>, Classified, Approvals> =
  /* @__PURE__ */ Effect.fnUntraced(function* ({ state = "open", limit = 100, after, scope }: Page = {}) {
    if (!Number.isSafeInteger(limit) || limit < 1) {
      const message = `limit must be a whole number, 1 or more, got ${limit}.`
      return yield* permanent({ code: "invalid_param", message })
    }
    if (state !== "open" && state !== "granted") {
      const message = `state must be "open" or "granted", got ${JSON.stringify(state)}.`
      return yield* permanent({ code: "invalid_param", message })
    }
    const { store } = deskOf(yield* Approvals)
    const page = { now: yield* Clock.currentTimeMillis, limit, after, scope }
    return (yield* listRequests(store, state, page)).map(toPendingApproval)
  })

const MAX_TRIES = 8

const whyClosed = (request: Request): string => {
  const { decision, state } = request
  if (state === "withdrawn" && endingOf(request) === "withdrawn") return "has been withdrawn"
  if (decision) return `has been ${decision.granted ? "granted" : "denied"} already, by ${decision.by}`
  return "has expired"
}

const checkDecision = (approvalId: string, { by, note }: Decision): Effect.Effect<void, Classified> => {
  const problem = typeof approvalId === "string" ? problemWithSignature(by, note) : "approvalId must be text."
  return problem === undefined ? Effect.void : Effect.fail(permanent({ code: "invalid_param", message: problem }))
}

const decideOnce = /* @__PURE__ */ Effect.fnUntraced(function* (
  approvalId: string,
  granted: boolean,
  { by, note }: Decision
): Effect.fn.Return<void, Classified, Approvals> {
  yield* checkDecision(approvalId, { by, note })
  const { store } = deskOf(yield* Approvals)
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* withStoreTimeout(() => store.read(writeIdOfApproval(approvalId)))
    const request = findRequest(record, approvalId)
    if (!record || !request) return yield* permanent({ code: "not_found", message: "There is no such request." })
    const at = yield* stamp
    if (request !== record.current || !isOpen(request, at.now)) {
      const message = `This request ${whyClosed(request)}. Nothing was changed.`
      return yield* permanent({ code: "key_conflict", message })
    }
    // The request's own term, since the command line does not know the application's options.
    const expiresAfter = request.expiresAt - request.requestedAt
    const next = decide(record, { granted, by, ...(note !== undefined && { note }) }, expiresAfter, at)
    if (yield* withStoreTimeout(() => store.compareAndSet(record.version, next))) return
  }
  return yield* storeUnavailable("The request kept changing. Nothing was decided.")
})

/**
 * Grants one request, once. It sends nothing itself: the write is made by a reconciler with `sendApproved`, or when the
 * same call comes again. It fails with `not_found`, or with `key_conflict` if the request is decided, withdrawn or expired.
 *
 * ```ts
 * import { Approvals } from "effect-triage"
 *
 * const approve = (approvalId: string) => Approvals.grant(approvalId, { by: "finance", note: "Receipt seen" })
 * ```
 */
export const grant = (approvalId: string, decision: Decision): Effect.Effect<void, Classified, Approvals> =>
  decideOnce(approvalId, true, decision)

/**
 * Denies one request, once. Until the denial expires, the same call fails with `approval_denied` and the note, which
 * the model reads. It fails as `grant` does.
 *
 * ```ts
 * import { Approvals } from "effect-triage"
 *
 * const refuse = (approvalId: string) => Approvals.deny(approvalId, { by: "finance", note: "Offer store credit" })
 * ```
 */
export const deny = (approvalId: string, decision: Decision): Effect.Effect<void, Classified, Approvals> =>
  decideOnce(approvalId, false, decision)

/**
 * Ends an open request or an unused grant, or lifts a denial. If it succeeds, nothing is ever sent under that grant.
 * Whoever waited gets `approval_denied`, and a new call may ask again. It is safe to repeat: it also succeeds if the
 * request has already ended unused. It fails with `key_conflict` if it is too late, because the write has been made or
 * may have been, and with `not_found` for an unknown id.
 *
 * ```ts
 * import { Approvals } from "effect-triage"
 *
 * const stop = (approvalId: string) => Approvals.withdraw(approvalId, { by: "customer", note: "Wrong order" })
 * ```
 */
export const withdraw: (
  approvalId: string,
  decision: Decision
) => Effect.Effect<void, Classified, Approvals | IdempotencyStore> = /* @__PURE__ */ Effect.fnUntraced(function* (
  approvalId: string,
  { by, note }: Decision
) {
  yield* checkDecision(approvalId, { by, note })
  const stores = { approvals: deskOf(yield* Approvals).store, writes: yield* IdempotencyStore }
  yield* withdrawRequest(stores, approvalId, { outcome: "withdrawn", by, ...(note !== undefined && { note }) })
})
