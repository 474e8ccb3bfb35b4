/** All that waits for a person, in brief. One reading of the store serves every list, count, filter and operator. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import * as Record from "effect/Record"
import type { Scope } from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import type { Classified } from "../errors/colours.ts"
import { scanApprovals } from "../operations/lists.ts"
import type { PendingWrite } from "../operations/pendingWrite.ts"
import { toPendingWrite } from "../operations/pendingWrite.ts"
import { refusalOf } from "../operations/views/refusal.ts"
import { reasonOf } from "../operations/views/wording.ts"
import { withTimeout } from "../policies/timeout.ts"
import type { ApprovalRecord } from "../writes/approvals/request.ts"
import { writeOf } from "../writes/approvals/request.ts"
import { scanUnsettled, storeUnavailable } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"

export interface Entry {
  readonly writeId: string
  readonly scope: string
  readonly tool: string
  readonly key: string
  readonly occurrence: number
  readonly summary?: string | undefined
  readonly since: number
  readonly reason: string
  /** JSON text, in the clear. It is left out when it is long. */
  readonly params: string | undefined
  readonly mark?: "accepted" | "overdue" | "damaged" | "reopened" | undefined
}

/** Two lists need no decision: `grants` are approved and not yet sent, and `jobs` are accepted and still in time. */
export type ListName = "approvals" | "doubts" | "grants" | "jobs"

/** Each list is in `waitOrder`. */
export type Lists = Readonly<Record<ListName, ReadonlyArray<Entry>>>

/** The longest wait first. No two writes have the same place, so a page can begin after any of them. */
export const waitOrder: Order.Order<Pick<Entry, "since" | "writeId">> = Order.Struct({
  since: Order.Number,
  writeId: Order.String
})

export interface Waiting {
  readonly lists: Lists
  /** A list has reached `MOST_LISTED`, and newer writes are missing from it. */
  readonly isCut: boolean
  /** Why requests for approval could not be read, such as a missing right on their table. */
  readonly approvalsRefused: string | undefined
}

export const MOST_LISTED = 100_000

const LONGEST_PREVIEW = 400

const ifShort = (params: string | undefined) => (params && params.length <= LONGEST_PREVIEW ? params : undefined)

const entryOfRequest = (record: ApprovalRecord): Entry => {
  const { scope, tool, key, occurrence } = writeOf(record)
  const { requestedAt: since, reason, summary } = record.current
  return {
    writeId: record.writeId,
    scope,
    tool,
    key,
    occurrence,
    summary,
    since,
    reason,
    params: ifShort(record.params)
  }
}

const entryOfGrant = (record: ApprovalRecord): Entry => {
  const { at = record.updatedAt, by = "someone" } = record.current.decision ?? {}
  return { ...entryOfRequest(record), since: at, reason: `Approved by ${by}.` }
}

const entryOfDoubt = (write: PendingWrite, now: number): Entry => {
  const { writeId, scope, tool, key, occurrence = 1, summary, endedAt: since, accepted } = write
  const job = accepted && (now < accepted.dueAt ? "accepted" : "overdue")
  const mark = write.damaged ? "damaged" : write.reopened ? "reopened" : job
  const [reason, params] = [reasonOf(write, now), ifShort(JSON.stringify(write.params))]
  return { writeId, scope, tool, key, occurrence, summary, since, reason, params, mark }
}

const readWaiting: Effect.Effect<Waiting, Classified, IdempotencyStore> = Effect.gen(function* () {
  const lists: Record<ListName, Array<Entry>> = { approvals: [], doubts: [], grants: [], jobs: [] }
  const add = (name: ListName, entry: Entry) => lists[name].push(entry) < MOST_LISTED
  const approvalsRefused = yield* refusalOf(
    Effect.all([
      scanApprovals({}, (record) => add("approvals", entryOfRequest(record))),
      scanApprovals({ state: "granted" }, (record) => add("grants", entryOfGrant(record)))
    ])
  )
  yield* scanUnsettled(yield* IdempotencyStore, undefined, (record, now) => {
    const write = toPendingWrite(record, now)
    const entry = write && entryOfDoubt(write, now)
    return entry === undefined || add(entry.mark === "accepted" ? "jobs" : "doubts", entry)
  })
  return {
    lists: Record.map(lists, (entries) => entries.sort(waitOrder)),
    isCut: Object.values(lists).some(({ length }) => length >= MOST_LISTED),
    approvalsRefused
  }
})

/** A shorter list is read afresh for every page. */
const WORTH_KEEPING = 1000

/** In milliseconds. With 10,000 entries, the store is read again after 5 seconds. */
const KEPT_PER_ENTRY = 0.5

/** How long a list that is due to be read again may still be shown meanwhile. */
const GRACE = 60_000

/** Only one page reads at a time. Without this limit, pages would pile up behind a database that hangs. */
const LONGEST_WAIT = 25_000

const tooSlow = () => storeUnavailable("The list of waiting writes took too long to read.")

export interface WaitingList {
  readonly read: Effect.Effect<Waiting, Classified, IdempotencyStore>
  /** Takes a write off the lists at once, after a decision about it. */
  readonly remove: (writeId: string) => void
}

/** A list that is a little old is harmless: a write's own page, where people decide, always reads the store. */
export const makeWaitingList: Effect.Effect<WaitingList, never, Scope> = Effect.map(Effect.scope, (scope) => {
  const oneAtATime = Semaphore.makeUnsafe(1)
  let kept: { readonly waiting: Waiting; readonly freshUntil: number } | undefined
  // Those decided since the latest reading began, which it may have passed already.
  const decided = new Set<string>()

  const withoutDecided = (waiting: Waiting): Waiting => {
    const isOpen = ({ writeId }: Entry) => !decided.has(writeId)
    return { ...waiting, lists: Record.map(waiting.lists, (entries) => entries.filter(isOpen)) }
  }

  const refresh = Effect.gen(function* () {
    if (kept && (yield* Clock.currentTimeMillis) < kept.freshUntil) return kept.waiting
    decided.clear()
    const waiting = withoutDecided(yield* Effect.tapError(readWaiting, () => Effect.sync(() => (kept = undefined))))
    const size = Object.values(waiting.lists).flat().length
    const freshUntil = (yield* Clock.currentTimeMillis) + size * KEPT_PER_ENTRY
    kept = size < WORTH_KEEPING ? undefined : { waiting, freshUntil }
    return waiting
  })

  const read = Effect.gen(function* () {
    const [last, now] = [kept, yield* Clock.currentTimeMillis]
    if (last === undefined || now > last.freshUntil + GRACE) {
      return yield* withTimeout(oneAtATime.withPermits(1)(refresh), LONGEST_WAIT, tooSlow)
    }
    if (now >= last.freshUntil)
      yield* Effect.forkIn(Effect.ignore(oneAtATime.withPermitsIfAvailable(1)(refresh)), scope)
    return last.waiting
  })

  const remove = (writeId: string) => {
    if (decided.size < MOST_LISTED) decided.add(writeId)
    kept &&= { ...kept, waiting: withoutDecided(kept.waiting) }
  }
  return { read, remove }
})
