/** Finds requests for approval by part of their text, whether they are open, decided or expired. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import type { OpenPage } from "../../writes/approvals/service.ts"
import { placeOf } from "../../writes/approvals/service.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import { containsText } from "../../writes/store/selection.ts"
import { SEARCH_TIME } from "../activity.ts"
import type { Filter } from "../lists.ts"
import { approvalStore, matches } from "../lists.ts"

export interface RequestQuery extends Filter, Pick<OpenPage, "after" | "limit"> {
  /** Part of the key, the summary or a label's value, in any letter case. */
  readonly text: string
}

export interface FoundRequests {
  /** Latest request first. Those whose write has been applied are left out, since they are found as writes. */
  readonly records: ReadonlyArray<ApprovalRecord>
  /** The `after` of the next page. There is none at the end of the list. */
  readonly next: OpenPage["after"]
  /** False when the search ran out of time before the page was full. */
  readonly complete: boolean
}

const READ_AT_ONCE = 200

export const findRequests = Effect.fnUntraced(function* (
  query: RequestQuery
): Effect.fn.Return<FoundRequests, Classified> {
  const { text, limit, scopes } = query
  const store = yield* approvalStore
  if (store === undefined) return { records: [], next: undefined, complete: true }

  const began = yield* Clock.currentTimeMillis
  const scope = scopes?.length === 1 ? scopes[0] : undefined
  const isWanted = (record: ApprovalRecord) =>
    matches(query, record) &&
    [record.key, record.current.summary, ...Object.values(record.labels)].some((field) => containsText(field, text))
  const records: Array<ApprovalRecord> = []
  for (let { after } = query; ;) {
    const page = yield* withStoreTimeout(() => store.search({ text, scope, after, limit: READ_AT_ONCE }))
    records.push(...page.filter(isWanted))
    const [lastShown, lastRead] = [records[limit - 1], page[READ_AT_ONCE - 1]]
    if (lastShown && records.length > limit) {
      return { records: records.slice(0, limit), next: placeOf(lastShown), complete: true }
    }
    if (lastRead === undefined) return { records, next: undefined, complete: true }
    after = placeOf(lastRead)
    if ((yield* Clock.currentTimeMillis) - began >= SEARCH_TIME) return { records, next: after, complete: false }
    yield* Effect.yieldNow
  }
})
