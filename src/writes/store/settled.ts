/** What every store knows about its settled records. */
import * as Order from "effect/Order"
import { isIn } from "../reading.ts"
import type { WriteRecord } from "../record.ts"

/** A refusal that may hide a send is kept until this time, however old it is. */
export const keptUntil = (record: WriteRecord): number =>
  (isIn(record, "NotApplied") ? record.state.confirmAt : undefined) ?? -Infinity

/** The order of `listUnannounced` and `listUnconfirmed`. */
export const settlingOrder: Order.Order<Pick<WriteRecord, "updatedAt" | "writeId">> = Order.Struct({
  updatedAt: Order.Number,
  writeId: Order.String
})
