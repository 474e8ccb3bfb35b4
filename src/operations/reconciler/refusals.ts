/** Asks `verify` once more about each refusal that may hide a send, when its `settleAfter` has passed. */
import * as Effect from "effect/Effect"
import { withPlan } from "../../writes/bookkeeping.ts"
import { isIn } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { confirmRefusal } from "../../writes/refusal.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Duty } from "./duty.ts"
import { NotYet } from "./duty.ts"
import type { Settings } from "./settings.ts"

/** If the write had landed, its record gets a settlement, and `onSettled` hears of that as of any other. */
export const refusalDuty = <R>({ writes }: Settings<R>, store: Service): Duty<WriteRecord, R> => ({
  purpose: "confirm a refusal",
  store,
  list: ({ limit, after }) => store.listUnconfirmed?.({ limit, after }),
  taskOf: (record, now) => {
    const write = writes.get(record.tool)
    if (!write || !isIn(record, "NotApplied") || now < (record.state.confirmAt ?? Infinity)) return undefined
    return {
      id: record.claim,
      run: Effect.as(confirmRefusal(write, store, record, Infinity), new NotYet((backoff) => backoff)),
      shared: {
        leasedUntil: record.followUp?.dueAt,
        lease: (until, stamp) => withPlan(record, { dueAt: until }, stamp)
      }
    }
  }
})
