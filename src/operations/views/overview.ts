/** Counts of what waits, by tool and by how long it has waited. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { doubtOf } from "../../writes/reading.ts"
import { scanUnsettled } from "../../writes/store/access.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { Filter } from "../lists.ts"
import { matches, scanApprovals } from "../lists.ts"
import { refusalOf } from "./refusal.ts"

/** Each write is in one count. `accepted` is the jobs that are not yet overdue, which need nobody. */
export interface Counts {
  awaitingApproval: number
  inDoubt: number
  accepted: number
}

export interface Overview {
  readonly total: Readonly<Counts>
  /** By name. */
  readonly byTool: ReadonlyArray<Readonly<Counts> & { readonly tool: string }>
  /** Every band, shortest wait first. */
  readonly byWait: ReadonlyArray<Readonly<Counts> & { readonly label: string }>
  /** When the longest wait for a person began. A job that is still in time waits for nobody. */
  readonly oldestAt: number | undefined
  /** Why requests for approval could not be counted, such as a missing right on their table. */
  readonly approvalsRefused: string | undefined
}

const MINUTE = 60_000
const HOUR = 60 * MINUTE

const BANDS = [
  { label: "Under 5 minutes", below: 5 * MINUTE },
  { label: "5 minutes to 1 hour", below: HOUR },
  { label: "1 to 6 hours", below: 6 * HOUR },
  { label: "6 to 24 hours", below: 24 * HOUR },
  { label: "1 to 7 days", below: 7 * 24 * HOUR },
  { label: "Over 7 days", below: Infinity }
]

const none = (): Counts => ({ awaitingApproval: 0, inDoubt: 0, accepted: 0 })

/** It reads every write in doubt and every open request, and keeps none of them. */
export const overview = Effect.fnUntraced(function* (
  filter: Filter = {}
): Effect.fn.Return<Overview, Classified, IdempotencyStore> {
  const now = yield* Clock.currentTimeMillis
  const total = none()
  const tools = new Map<string, Counts>()
  const bands = BANDS.map((band) => ({ ...band, counts: none() }))
  let oldestAt: number | undefined

  const count = (kind: keyof Counts, tool: string, since: number): true => {
    const ofTool = tools.get(tool) ?? none()
    tools.set(tool, ofTool)
    for (const counts of [total, ofTool, bands.find(({ below }) => now - since < below)?.counts]) {
      if (counts) counts[kind]++
    }
    if (kind !== "accepted") oldestAt = Math.min(oldestAt ?? since, since)
    return true
  }

  const approvalsRefused = yield* refusalOf(
    scanApprovals(filter, ({ tool, current }) => count("awaitingApproval", tool, current.requestedAt))
  )
  yield* scanUnsettled(yield* IdempotencyStore, undefined, (record) => {
    const doubt = matches(filter, record) ? doubtOf(record, now) : undefined
    if (doubt === undefined) return true
    return count(doubt.accepted && now < doubt.accepted.dueAt ? "accepted" : "inDoubt", record.tool, doubt.endedAt)
  })

  return {
    total,
    byTool: [...tools].map(([tool, counts]) => ({ tool, ...counts })).sort((a, b) => (a.tool < b.tool ? -1 : 1)),
    byWait: bands.map(({ label, counts }) => ({ label, ...counts })),
    oldestAt,
    approvalsRefused
  }
})
