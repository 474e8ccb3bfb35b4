/** How a write record is stored in a row. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { awaitsConfirmation, isSettled } from "../../writes/reading.ts"
import { WriteRecord } from "../../writes/record.ts"

// A partial index serves only a query that spells out the same condition.
export const UNSETTLED = "state IN ('InFlight', 'Unknown')"
export const SETTLED = "state IN ('Applied', 'NotApplied')"

/** JSON in ASCII, which a text column holds unchanged whatever the database's encoding. */
export const toAsciiJson = (value: object): string =>
  JSON.stringify(value).replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)

/** How many milliseconds the range of each marker covers. */
export const MARKER_RANGE = 2 ** 50

/**
 * A settled record can still need attention: `onSettled` has not heard of it, or its refusal is not confirmed, or both.
 * Then one of these markers is added to its `updated_at`, so that the index of settled rows finds it with no new
 * column. The first 0.1.0 knows no marker, and the second knows only `unannounced`. They read an unknown marker as a
 * time in the far future, and so do not prune that row.
 */
export const MARKERS: Readonly<Record<"unannounced" | "both" | "unconfirmed", number>> = {
  unannounced: 4 * MARKER_RANGE,
  both: 5 * MARKER_RANGE,
  unconfirmed: 6 * MARKER_RANGE
}

export const markerOf = (record: WriteRecord): number => {
  const isUnannounced = !!record.unannounced?.length && isSettled(record)
  if (awaitsConfirmation(record)) return isUnannounced ? MARKERS.both : MARKERS.unconfirmed
  return isUnannounced ? MARKERS.unannounced : 0
}

export interface Columns {
  readonly writeId: string
  readonly version: string
  readonly state: string
  readonly claimedAt: number
  readonly updatedAt: number
  readonly text: string
}

/** A row as it was read. `text` is left out when it is long, and `size` is its length in bytes. */
export interface Row extends Omit<Columns, "text"> {
  readonly size: number
  readonly text: string | undefined
}

export const columnsOf = (record: WriteRecord): Columns => {
  const { writeId, scope, tool, key } = record
  return {
    writeId,
    version: record.version,
    state: record.state._tag,
    claimedAt: record.claimedAt,
    updatedAt: record.updatedAt + markerOf(record),
    // The indexes take the first field that is named "scope", "tool" or "key", and a label may have such a name too.
    text: toAsciiJson(Object.assign({ writeId, scope, tool, key }, record))
  }
}

const fromJson = Schema.decodeUnknownOption(Schema.fromJsonString(WriteRecord))

/** Gives nothing if the text is not a record, or is not the record that the row's other columns describe. */
export const decodeRecord = ({ writeId, version, state, text }: Row): WriteRecord | undefined => {
  const record = Option.getOrUndefined(fromJson(text))
  return record?.writeId === writeId && record.version === version && record.state._tag === state ? record : undefined
}
