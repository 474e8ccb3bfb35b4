/** How the write rules reach a store. Every operation has a time limit, and every failure gets a colour. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { isClassified } from "../../errors/colours.ts"
import { transient } from "../../errors/construct.ts"
import { nowOf, withNow } from "../../internal/now.ts"
import { onAnyFailure } from "../../internal/onAnyFailure.ts"
import { withTimeout } from "../../policies/timeout.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { Cursor, Service } from "./service.ts"
import { shownVersionOf } from "../reading.ts"
import type { WriteRecord } from "../record.ts"
import type { Stamp } from "../transitions.ts"

const STORE_TIMEOUT = 10_000

const SCAN_TIMEOUT = 300_000

const PAGE = 500

/** Use a UUID: a seeded `Random` would repeat versions. */
export const stampAt = (now: number): Stamp => ({ now, version: crypto.randomUUID() })

export const stamp: Effect.Effect<Stamp> = Effect.withFiberSucceed((fiber) => stampAt(nowOf(fiber)))

export const storeUnavailable = (message: string, cause?: unknown): Classified =>
  transient({ code: "store_unavailable", message, cause })

const tooSlow = () => storeUnavailable("The write store did not answer in time.")

const classifyFailure = (cause: Cause.Cause<Classified>): Effect.Effect<never, Classified> => {
  const error = Cause.squash(cause)
  if (isClassified(error)) return Effect.fail(error)
  return Effect.andThen(
    logProblem("Error", "The write store failed unexpectedly.", {}, cause),
    Effect.fail(storeUnavailable("The write store failed.", error))
  )
}

/** Runs a store operation for at most 10 seconds, and not past `until` (epoch milliseconds). */
export const withStoreTimeout = <A>(
  operation: () => Effect.Effect<A, Classified>,
  until = Infinity
): Effect.Effect<A, Classified> => {
  const classified = onAnyFailure(Effect.suspend(operation), classifyFailure)
  return until === Infinity
    ? withTimeout(classified, STORE_TIMEOUT, tooSlow)
    : withNow((now) => withTimeout(classified, Math.min(STORE_TIMEOUT, until - now), tooSlow))
}

/** As `withStoreTimeout`, but for up to 5 minutes. It is for an operation that may have to read every record. */
export const withScanTimeout = <A>(operation: () => Effect.Effect<A, Classified>): Effect.Effect<A, Classified> =>
  withTimeout(onAnyFailure(Effect.suspend(operation), classifyFailure), SCAN_TIMEOUT, tooSlow)

const UPDATE_TRIES = 8

/**
 * Stores `change(record)` if the write is still as `seen` shows it. If others have only done bookkeeping meanwhile, the
 * change is made again on their version. It gives the record that it stored. It gives nothing if the write has really
 * changed, or if `change` gave nothing.
 */
export const updateRecord = /* @__PURE__ */ Effect.fnUntraced(function* (
  store: Service,
  seen: WriteRecord,
  change: (record: WriteRecord, stamp: Stamp) => WriteRecord | undefined,
  until?: number
): Effect.fn.Return<WriteRecord | undefined, Classified> {
  let record = seen
  for (let tries = 0; tries < UPDATE_TRIES; tries++) {
    const { version, writeId } = record
    const next = change(record, yield* stamp)
    if (next === undefined) return undefined
    if (yield* withStoreTimeout(() => store.compareAndSet(version, next), until)) return next
    const current = yield* withStoreTimeout(() => store.read(writeId), until)
    if (current === undefined || shownVersionOf(current) !== shownVersionOf(seen)) return undefined
    record = current
  }
  return undefined
})

const listPage = (store: Service, page: Parameters<Service["list"]>[0]) =>
  withStoreTimeout(
    () =>
      store.listBounded?.(page) ??
      Effect.map(store.list(page), (records) => ({ records, hasMore: records.length >= page.limit }))
  )

/**
 * Hands each unsettled record to `visit`, oldest first, until it returns `false` or the records end. `wanted` is how many
 * the caller expects to need, so that a short page reads little.
 */
export const scanUnsettled = /* @__PURE__ */ Effect.fnUntraced(function* (
  store: Service,
  from: Cursor | undefined,
  visit: (record: WriteRecord, now: number) => boolean,
  wanted: number = PAGE
): Effect.fn.Return<void, Classified> {
  const began = yield* Clock.currentTimeMillis
  for (let after = from, limit = Math.min(wanted, PAGE); ; limit = Math.min(limit * 2, PAGE)) {
    const { records, hasMore } = yield* listPage(store, { limit, after })
    const now = yield* Clock.currentTimeMillis
    if (!records.every((record) => visit(record, now))) return
    after = records.at(-1)
    // The scan stops at claims that were made after it began. Otherwise new claims could keep it going for ever.
    if (after === undefined || !hasMore || after.claimedAt > began) return
  }
})
