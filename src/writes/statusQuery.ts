/** Asks a tool's `verify`, and keeps to the wait that its endpoint has asked for. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { isTransient } from "../errors/colours.ts"
import { makeRoom } from "../internal/evict.ts"
import { withTimeout } from "../policies/timeout.ts"
import { secretsIn } from "../redaction/secrets.ts"
import { logProblem } from "../telemetry/logs.ts"
import { spanEvent } from "../telemetry/spans.ts"
import { outsideSend } from "./currentSend.ts"
import type { VerifyContext, WriteDefinition } from "./definition.ts"
import { readStored } from "./definition.ts"
import { NO_LABELS } from "./labels.ts"
import type { WriteRecord } from "./record.ts"
import type { Service } from "./store/service.ts"
import type { Verdict } from "./Verdict.ts"

export type QueryReply<A> =
  /** Asking again cannot help. `why` completes the sentence "It is in doubt because …". */
  | { readonly _tag: "Unverifiable"; readonly why: string }
  /** The query failed or, when `asked` is false, was held back. None may be made before `notBefore`. */
  | { readonly _tag: "NoAnswer"; readonly asked: boolean; readonly notBefore: number | undefined }
  | { readonly _tag: "Answered"; readonly verdict: Verdict<A>; readonly askedAt: number }

const LONGEST_PAUSE = 3_600_000
const MAX_PAUSES = 10_000

// For each store, tool and scope: the time until which the status endpoint has asked to get no queries.
const pausesByStore = new WeakMap<Service, Map<string, number>>()

const pauseAfter = (store: Service, endpoint: string, cause: Cause.Cause<unknown>, now: number): number | undefined => {
  const error = Cause.squash(cause)
  if (!isTransient(error) || error.retryAfter === undefined) return undefined
  const pauses = pausesByStore.get(store) ?? new Map<string, number>()
  makeRoom(pauses, MAX_PAUSES, (until) => until > now)
  const wait = Math.min(Duration.toMillis(error.retryAfter), LONGEST_PAUSE)
  const until = Math.max(Math.ceil(now + wait), pauses.get(endpoint) ?? 0)
  pausesByStore.set(store, pauses.set(endpoint, until))
  return until
}

const eventNames = { Applied: "applied", NotApplied: "not_applied", Absent: "absent" }

const checked = <A>(verdict: Verdict<A>): Effect.Effect<Verdict<A>> =>
  Object.hasOwn(eventNames, verdict?._tag) ? Effect.succeed(verdict) : Effect.die(new Error("verify gave no Verdict"))

export const contextOf = (record: WriteRecord, handle?: string): VerifyContext => {
  const { idempotencyKey, scope, writeId, labels = NO_LABELS, occurrence = 1 } = record
  return { idempotencyKey, scope, labels, writeId, occurrence, handle }
}

/** Asks about the send of `sent.params` under the record's key. No query runs past `deadlineAt`. */
export const askVerify = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  write: WriteDefinition<P, A, R>,
  store: Service,
  record: WriteRecord,
  sent: { readonly params: string; readonly accepted?: { readonly handle: string } },
  deadlineAt: number
): Effect.fn.Return<QueryReply<A>, never, R> {
  const { verify } = write
  if (verify === undefined) return { _tag: "Unverifiable", why: "it got no clear answer, and the tool has no verify" }
  const params = yield* readStored(write.params, sent.params)
  if (Exit.isFailure(params)) return { _tag: "Unverifiable", why: "its stored parameters no longer decode" }

  const { tool, writeId, scope } = record
  const endpoint = JSON.stringify([tool, scope])
  const askedAt = yield* Clock.currentTimeMillis
  const pausedUntil = pausesByStore.get(store)?.get(endpoint) ?? -Infinity
  if (askedAt < pausedUntil) return { _tag: "NoAnswer", asked: false, notBefore: pausedUntil }
  if (askedAt >= deadlineAt) return { _tag: "NoAnswer", asked: false, notBefore: undefined }

  const query = Effect.suspend(() => verify(params.value, contextOf(record, sent.accepted?.handle)))
  const limit = Math.min(write.timeout, deadlineAt - askedAt)
  const reply = yield* Effect.exit(withTimeout(outsideSend(Effect.flatMap(query, checked)), limit, () => "too slow"))
  yield* spanEvent("verify", { verdict: Exit.isSuccess(reply) ? eventNames[reply.value._tag] : "failed" })
  if (Exit.isSuccess(reply)) return { _tag: "Answered", verdict: reply.value, askedAt }
  if (Cause.hasDies(reply.cause)) {
    yield* logProblem("Error", "A tool's verify died.", { tool, writeId }, reply.cause, secretsIn(params.value))
  }
  const notBefore = pauseAfter(store, endpoint, reply.cause, yield* Clock.currentTimeMillis)
  return { _tag: "NoAnswer", asked: true, notBefore }
})
