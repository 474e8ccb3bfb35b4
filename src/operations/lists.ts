/** What waits for a person, a page at a time. A page holds nothing of the entries that it passed over. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { listRequests } from "../writes/approvals/grants.ts"
import type { PendingApproval } from "../writes/approvals/pendingApproval.ts"
import { toPendingApproval } from "../writes/approvals/pendingApproval.ts"
import type { ApprovalRecord } from "../writes/approvals/request.ts"
import type { ApprovalStore, OpenPage } from "../writes/approvals/service.ts"
import { Approvals, deskOf } from "../writes/approvals/service.ts"
import { scanUnsettled } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Cursor } from "../writes/store/service.ts"
import type { PendingWrite } from "./pendingWrite.ts"
import { toPendingWrite } from "./pendingWrite.ts"

/** What is left out matches everything. An empty list of scopes matches nothing. */
export interface Filter {
  readonly scopes?: ReadonlyArray<string> | undefined
  readonly tool?: string | undefined
  readonly key?: string | undefined
}

export const matches = (
  { scopes, tool, key }: Filter,
  write: { readonly scope: string; readonly tool: string; readonly key: string }
): boolean =>
  (scopes?.includes(write.scope) ?? true) && (tool ?? write.tool) === write.tool && (key ?? write.key) === write.key

export const listPending = Effect.fnUntraced(function* (
  page: Filter & { readonly limit: number; readonly after?: Cursor | undefined }
): Effect.fn.Return<Array<PendingWrite>, Classified, IdempotencyStore> {
  const { limit, after } = page
  if (!Number.isSafeInteger(limit) || limit < 1) {
    const message = `limit must be a whole number, 1 or more, got ${limit}.`
    return yield* permanent({ code: "invalid_param", message })
  }
  const writes: Array<PendingWrite> = []
  yield* scanUnsettled(
    yield* IdempotencyStore,
    after,
    (record, now) => {
      const write = matches(page, record) ? toPendingWrite(record, now) : undefined
      return write === undefined || writes.push(write) < limit
    },
    limit
  )
  return writes
})

/** The store of approvals, if the context has one. */
export const approvalStore: Effect.Effect<ApprovalStore | undefined> = Effect.map(
  Effect.serviceOption(Approvals),
  (service) => (service._tag === "Some" ? deskOf(service.value).store : undefined)
)

/** Small, because each request holds its parameters. */
const APPROVALS_PAGE = 50

/** Which requests to list: the open ones by default, or the grants whose write is still to be made. */
type ApprovalFilter = Filter & Pick<OpenPage, "after"> & { readonly state?: "open" | "granted" | undefined }

/** Hands each such request to `visit`, oldest first, until it returns `false`. Without `Approvals` there are none. */
export const scanApprovals = Effect.fnUntraced(function* (
  page: ApprovalFilter,
  visit: (record: ApprovalRecord) => boolean
): Effect.fn.Return<void, Classified> {
  const store = yield* approvalStore
  if (store === undefined) return
  const now = yield* Clock.currentTimeMillis
  const scope = page.scopes?.length === 1 ? page.scopes[0] : undefined
  for (let { after } = page; ;) {
    const records = yield* listRequests(store, page.state ?? "open", { now, limit: APPROVALS_PAGE, after, scope })
    if (!records.every((record) => !matches(page, record) || visit(record))) return
    const last = records.at(-1)
    // Requests made since the scan began could keep it going for ever.
    if (last === undefined || records.length < APPROVALS_PAGE || last.current.requestedAt > now) return
    after = { requestedAt: last.current.requestedAt, writeId: last.writeId }
  }
})

export const listApprovals = (
  page: ApprovalFilter & Pick<OpenPage, "limit">
): Effect.Effect<Array<PendingApproval>, Classified> =>
  Effect.suspend(() => {
    const requests: Array<PendingApproval> = []
    return Effect.as(
      scanApprovals(page, (record) => requests.push(toPendingApproval(record)) < page.limit),
      requests
    )
  })
