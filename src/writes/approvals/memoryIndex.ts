import * as Order from "effect/Order"
import type { ApprovalRecord } from "./request.ts"

/** A place in an index. Without a `writeId`, it is after every record of that time. */
export interface Place {
  readonly at: number
  readonly writeId?: string
}

export interface MemoryIndex {
  readonly replace: (previous: ApprovalRecord | undefined, next: ApprovalRecord) => void
  readonly retain: (isKept: (record: ApprovalRecord) => boolean) => void
  readonly countAfter: (place: Place) => number
  /** Up to `limit` of the wanted records that follow a place. It stops at the first whose time is past `until`. */
  readonly page: (
    after: Place | undefined,
    limit: number,
    isWanted: (record: ApprovalRecord) => boolean,
    until?: number
  ) => Array<ApprovalRecord>
}

/** The records for which `timeOf` gives a time, kept in the order of that time and then of `writeId`. */
export const makeMemoryIndex = (timeOf: (record: ApprovalRecord) => number | undefined): MemoryIndex => {
  let entries: Array<{ readonly at: number; readonly record: ApprovalRecord }> = []

  const firstAfter = ({ at, writeId }: Place): number => {
    let [low, high] = [0, entries.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      const entry = entries[middle]!
      const order = entry.at - at || (writeId === undefined ? -1 : Order.String(entry.record.writeId, writeId))
      if (order > 0) high = middle
      else low = middle + 1
    }
    return low
  }

  return {
    replace: (previous, record) => {
      const { writeId } = record
      const [was, at] = [previous && timeOf(previous), timeOf(record)]
      if (was !== undefined) entries.splice(firstAfter({ at: was, writeId }) - 1, 1)
      if (at !== undefined) entries.splice(firstAfter({ at, writeId }), 0, { at, record })
    },
    retain: (isKept) => void (entries = entries.filter(({ record }) => isKept(record))),
    countAfter: (place) => entries.length - firstAfter(place),
    page: (after, limit, isWanted, until = Infinity) => {
      const found: Array<ApprovalRecord> = []
      for (let n = after ? firstAfter(after) : 0; found.length < limit; n++) {
        const entry = entries[n]
        if (entry === undefined || entry.at > until) break
        if (isWanted(entry.record)) found.push(entry.record)
      }
      return found
    }
  }
}
