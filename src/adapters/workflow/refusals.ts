/**
 * A refusal may hide a send that has landed, until `settleAfter` has passed and `verify` has found nothing. A workflow
 * that believed it sooner might pay another way, or undo the steps before a charge that stands. So it parks until then.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { isIn } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Attempt, Ending, Held, Past } from "./attempts.ts"
import { held } from "./attempts.ts"
import type { Hold } from "./hold.ts"
import { holdBriefly } from "./hold.ts"
import { readRecord } from "./records.ts"
import type { Writes } from "./step.ts"

type Records = ReadonlyArray<WriteRecord | undefined>

export const confirmAtOf = (record: WriteRecord | undefined): number | undefined =>
  isIn(record, "NotApplied") ? record.state.confirmAt : undefined

const isUnconfirmed = (record: WriteRecord | undefined): boolean => confirmAtOf(record) !== undefined

const isOverturned = (record: WriteRecord | undefined): boolean => record !== undefined && !isIn(record, "NotApplied")

/** Waits until the last of these refusals can be confirmed. If that time has passed, `verify` gave no answer. */
export const holdForRefusals = Effect.fnUntraced(function* (records: Records, waits: number): Effect.fn.Return<Hold> {
  const until = Math.max(...records.map((record) => confirmAtOf(record) ?? 0))
  return until > (yield* Clock.currentTimeMillis) ? { until } : yield* holdBriefly(waits)
})

interface Call {
  readonly execution: string
  readonly writes: Writes
  readonly beganAt: number
}

/**
 * A call also fails yellow, and sends nothing, if it is too early to confirm an earlier refusal. Such a call must be made
 * again. Only if its last write was refused in this very call is a yellow failure the other side's answer.
 */
const isFinal = (ending: Ending, { execution, writes, beganAt }: Call, records: Records): boolean => {
  if (ending._tag === "Done" || ending.error._tag === "PermanentError") return true
  const last = records.find((record) => record?.writeId === writes.at(-1)?.intent.writeId)
  return last?.madeBy === execution && last.claimedAt >= Math.floor(beganAt)
}

/** Gives a hold if `ending` rests on a refusal that is not confirmed yet, or that has turned out to be false. */
export const holdIfUnconfirmed = Effect.fnUntraced(function* (
  ending: Ending,
  call: Call,
  waits: number
): Effect.fn.Return<Held | undefined, Classified> {
  const latest = new Map(call.writes.map((status) => [status.intent.writeId, status]))
  const writeIds = [...latest].flatMap(([writeId, { state, confirmAt }]) =>
    state === "unsent" && confirmAt !== undefined ? [writeId] : []
  )
  const records = yield* Effect.forEach(writeIds, readRecord)
  if (records.some(isOverturned)) return held(yield* holdBriefly(0))
  if (!records.some(isUnconfirmed)) return undefined
  const hold = held(yield* holdForRefusals(records, waits))
  return isFinal(ending, call, records) ? { ...hold, unconfirmed: { writeIds, ending } } : hold
})

/**
 * Goes on from such a hold, and sends nothing. `inquiry` asks `verify`. This gives the stored ending once every refusal is
 * confirmed, and nothing if the call must be made again because a write has landed after all.
 */
export const confirmRefusals = Effect.fnUntraced(function* <R>(
  { last, waits }: Past,
  inquiry: Effect.Effect<Writes, Classified, R>
): Effect.fn.Return<Attempt | undefined, Classified, R> {
  const unconfirmed = last?.unconfirmed
  if (unconfirmed === undefined) return undefined
  const asked = new Set((yield* inquiry).map(({ intent }) => intent.writeId))
  const records = yield* Effect.forEach(unconfirmed.writeIds, readRecord)
  if (records.some(isOverturned)) return undefined
  const open = records.filter(isUnconfirmed)
  if (open.length === 0) return unconfirmed.ending
  // If the code no longer reaches the write, no wait would help. The sequence's path then keeps it from another way.
  if (!open.some((record) => asked.has(record!.writeId))) return undefined
  return { ...held(yield* holdForRefusals(open, waits)), unconfirmed }
})
