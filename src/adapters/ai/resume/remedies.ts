/** Answers a stored call from its record alone, and lists for a person a write that has no record. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../../errors/colours.ts"
import type { ToolResult } from "../../../toolbox/results/ToolResult.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import type { WriteStatus } from "../../../writes/status.ts"
import type { Compared } from "./comparedCall.ts"
import { earlierWrites } from "./comparedCall.ts"
import * as Say from "./storedResult.ts"
import { isKnownUnsent, listForPerson, readRecord, standIn } from "./unrecorded.ts"

/** The second inquiry lets the tool's `verify` settle the write that was just listed. */
export const listAndInquireAgain = <R>(
  { today, renamed, inquire }: Compared<R>,
  { intent }: WriteStatus
): Effect.Effect<ToolResult, Classified, R> =>
  Effect.andThen(
    listForPerson(intent, !today?.isWrapped),
    Effect.suspend(() => Effect.map(inquire(renamed), ({ result }) => result))
  )

export const describe = <R>({ scope, call, mark, planned }: Compared<R>, record: WriteRecord): ToolResult => {
  const own = standIn(scope, call, mark, planned)
  if (record.writeId === own.writeId) {
    // If the record stands for a whole call, a person typed its result, so it holds none of the tool's secrets.
    return Say.fromRecord(record, { paramsHash: own.paramsHash, showsResult: !(planned?.write && planned.secrets) })
  }
  // A history of the first 0.1.0 has no write ids. That release had no sequences, so equal parameters mean the same
  // write.
  const isSame = mark.writes === undefined && record.paramsHash === own.paramsHash
  return Say.fromRecord(record, isSame ? { paramsHash: own.paramsHash, showsResult: false } : undefined)
}

/** For a call whose tool has changed or gone. It finds the record by the id that the history has stored. */
export const byStoredId = Effect.fnUntraced(function* <R>(
  compared: Compared<R>,
  mayBeUnsent: boolean
): Effect.fn.Return<ToolResult, Classified> {
  const { scope, call, mark, planned } = compared
  const intent = standIn(scope, call, mark, planned)
  let record = yield* readRecord(intent.writeId)
  if (record === undefined) {
    const isExact = mayBeUnsent && planned?.write !== undefined && !planned.wrapped
    if (isExact && (yield* isKnownUnsent(intent.writeId, earlierWrites(compared), mark)))
      return Say.unsent(Say.CUT_SHORT)
    yield* listForPerson(intent, false)
    record = yield* readRecord(intent.writeId)
  }
  return record ? describe(compared, record) : Say.storeIsDown(intent)
})
