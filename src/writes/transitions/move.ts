/** The parts from which the other transitions are made. */
import type { Happening } from "../history.ts"
import { remember, sinceLastClaim } from "../history.ts"
import { isIn, shownVersionOf } from "../reading.ts"
import type { RecordIn, Settlement, State, StoredResult, WriteRecord } from "../record.ts"

/** The time of a change, and the version that it gets. */
export interface Stamp {
  readonly now: number
  readonly version: string
}

const MAX_UNANNOUNCED = 20

/** Removes the notes that were about the previous state. Most records have none, and are returned as they are. */
const withoutNotes = (record: WriteRecord): WriteRecord => {
  if (!("shownVersion" in record || "followUp" in record || "damaged" in record || "versionBeforeLanding" in record))
    return record
  const {
    shownVersion: _shown,
    followUp: _followUp,
    damaged: _damaged,
    versionBeforeLanding: _before,
    ...kept
  } = record
  return kept
}

/** Gives the record a state. A decision that a person began before this change is no longer accepted. */
export const move = <S extends State>(
  record: WriteRecord,
  state: S,
  happening: Happening | undefined,
  stamp: Stamp
): WriteRecord & { readonly state: S } => {
  const moved = { ...withoutNotes(record), state, version: stamp.version, updatedAt: Math.floor(stamp.now) }
  if (happening) moved.history = remember(record.history, happening, stamp.now)
  return moved
}

/** A write that was undone stays marked as undone, even if it is reopened and settled again. */
export const applied = (
  record: WriteRecord,
  result: StoredResult,
  happening: Happening,
  stamp: Stamp
): RecordIn<"Applied"> => {
  const wasUndone = record.reopenings !== undefined && sinceLastClaim(record).some(({ event }) => event === "undone")
  const state = {
    _tag: "Applied",
    ...(result !== undefined && { result }),
    ...(wasUndone && { undone: true })
  } as const
  return move(record, state, happening, stamp)
}

export type Refusal = Omit<RecordIn<"NotApplied">["state"], "_tag">

/** The record keeps the key that was sent, so that a late success can still be matched to it. */
export const notApplied = (
  record: WriteRecord,
  refusal: Refusal,
  newKey: boolean,
  happening: Happening,
  stamp: Stamp
): RecordIn<"NotApplied"> => ({
  ...move(record, { _tag: "NotApplied", ...refusal } as const, happening, stamp),
  generation: record.generation + (newKey ? 1 : 0)
})

/** Marks a record that has just been settled, so that `onSettled` hears of it. */
export const toAnnounce = (record: WriteRecord, source: Settlement["source"], by?: string): WriteRecord => {
  const { version: id, updatedAt: at, idempotencyKey } = record
  const verdict = isIn(record, "Applied") ? "applied" : "not-applied"
  const settlement = { id, at, verdict, source, idempotencyKey, ...(by !== undefined && { by }) } as const
  return { ...record, unannounced: [...(record.unannounced ?? []), settlement].slice(-MAX_UNANNOUNCED) }
}

/** The first release never settles a write whose parameters are hidden. */
export const withParams = (params: string, hide: boolean): { params: string; hiddenParams?: string } =>
  hide && params !== "null" ? { params: "null", hiddenParams: params } : { params }

type Books = Pick<WriteRecord, "history" | "followUp" | "unannounced" | "announcingUntil">

/** Updates bookkeeping only. A decision that a person began before this update is still accepted. */
export const keepBooks = (record: WriteRecord, changes: Partial<Books>, stamp: Stamp): WriteRecord => ({
  ...record,
  ...changes,
  version: stamp.version,
  shownVersion: shownVersionOf(record)
})

/** Remembers a query's answer that settled nothing. It gives nothing when the last query gave the same answer. */
export const noteAnswer = (record: WriteRecord, outcome: string, stamp: Stamp): WriteRecord | undefined => {
  const last = record.history?.at(-1)
  if (last?.event === "verified" && last.outcome === outcome) return undefined
  return keepBooks(record, { history: remember(record.history, { event: "verified", outcome }, stamp.now) }, stamp)
}
