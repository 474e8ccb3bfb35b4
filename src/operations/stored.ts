/** Reading all that is stored about one write. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Classified } from "../errors/colours.ts"
import { isTransient } from "../errors/colours.ts"
import type { ApprovalRecord } from "../writes/approvals/request.ts"
import { requestsIdOf, writeOf } from "../writes/approvals/request.ts"
import type { WriteRecord } from "../writes/record.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { approvalStore } from "./lists.ts"

export const readRecord = (writeId: string): Effect.Effect<WriteRecord | undefined, Classified, IdempotencyStore> =>
  IdempotencyStore.use((store) => withStoreTimeout(() => store.read(writeId)))

/** Nothing, too, when the context has no `Approvals`. */
export const readApprovals = (writeId: string): Effect.Effect<ApprovalRecord | undefined, Classified> =>
  Effect.flatMap(approvalStore, (store) => (store ? withStoreTimeout(() => store.read(writeId)) : Effect.undefined))

export interface AllOfWrite {
  readonly record: WriteRecord | undefined
  readonly approvals: ApprovalRecord | undefined
  /** Why the requests could not be read. A role with no rights on their table can still settle writes. */
  readonly refusal: Classified | undefined
}

/** An idempotent write and its requests have different ids. Either id gives both, if the latest request is for that write. */
export const readAllOf = /* @__PURE__ */ Effect.fnUntraced(function* (
  id: string
): Effect.fn.Return<AllOfWrite, Classified, IdempotencyStore> {
  const record = yield* readRecord(id)
  const reading = yield* Effect.result(readApprovals(record?.idempotent ? requestsIdOf(record, true) : id))
  if (Result.isFailure(reading)) {
    const refusal = reading.failure
    return isTransient(refusal) ? yield* refusal : { record, approvals: undefined, refusal }
  }
  const approvals = reading.success
  const requested = approvals && writeOf(approvals).writeId
  if (requested === undefined || requested === id) return { record, approvals, refusal: undefined }
  return record
    ? { record, approvals: undefined, refusal: undefined }
    : { record: yield* readRecord(requested), approvals, refusal: undefined }
})
