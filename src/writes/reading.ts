/** What a record says, as pure functions. */
import type { Failure, RecordIn, State, WriteRecord } from "./record.ts"

export const isIn = <Tag extends State["_tag"]>(record: WriteRecord | undefined, tag: Tag): record is RecordIn<Tag> =>
  record?.state._tag === tag

export const isSettled = (record: WriteRecord | undefined): record is RecordIn<"Applied" | "NotApplied"> =>
  isIn(record, "Applied") || isIn(record, "NotApplied")

export const isUnsettled = (record: WriteRecord | undefined): record is RecordIn<"InFlight" | "Unknown"> =>
  isIn(record, "InFlight") || isIn(record, "Unknown")

/** Whether an owner may be sending right now. */
export const isLeased = (record: WriteRecord | undefined, now: number): boolean =>
  (isIn(record, "InFlight") || isIn(record, "NotApplied")) && now < (record.state.leaseUntil ?? -Infinity)

/** Whether the write was refused, and that refusal may still hide a request that landed. */
export const awaitsConfirmation = (record: WriteRecord | undefined): boolean =>
  isIn(record, "NotApplied") && record.state.confirmAt !== undefined

/** Whether the write has happened or may have. It is false only when every claim so far has been ruled out. */
export const mayHaveLanded = (record: WriteRecord | undefined): boolean =>
  isIn(record, "NotApplied") ? awaitsConfirmation(record) || !!record.state.mayHaveLanded : record !== undefined

/** Where a write stands, in the words of `Writes.list`. */
export type Standing = "sending" | "in-doubt" | "applied" | "not-applied" | "unconfirmed"

export const standingOf = (record: WriteRecord, now: number): Standing => {
  if (isLeased(record, now)) return "sending"
  if (isIn(record, "NotApplied")) return record.state.mayHaveLanded ? "unconfirmed" : "not-applied"
  return isIn(record, "Applied") ? "applied" : "in-doubt"
}

/** The `tool` of the records in which a sequence saves its path. They are not writes, so lists leave them out. */
export const PATH_TOOL = "effect-triage/path"

/** The version to show a person. Bookkeeping leaves it as it is. */
export const shownVersionOf = (record: WriteRecord): string => record.shownVersion ?? record.version

/** A send that may have landed, with no owner at work on it. */
export interface Doubt {
  /** JSON text, which is `"null"` when the parameters were not kept. */
  readonly params: string
  /** When the attempt ended or, if that was never recorded, when its lease did. */
  readonly endedAt: number
  readonly failure?: Failure
  readonly accepted?: { readonly handle: string; readonly dueAt: number }
  readonly onlyPersonSettles?: boolean
  readonly needsNewKey?: boolean
}

export const sentParamsOf = ({ state }: RecordIn<"InFlight" | "Unknown">): string => state.hiddenParams ?? state.params

export const doubtOf = (record: WriteRecord | undefined, now: number): Doubt | undefined => {
  if (isIn(record, "Unknown")) return { ...record.state, params: sentParamsOf(record) }
  if (!isIn(record, "InFlight") || isLeased(record, now)) return undefined
  const forPerson = record.earlierLanding && { onlyPersonSettles: true }
  return { params: sentParamsOf(record), endedAt: record.state.leaseUntil, ...forPerson }
}
