/** Which records `Writes.list` asks for, and their order. A store may narrow its search by these, and this file decides. */
import * as Order from "effect/Order"
import * as RegExps from "effect/RegExp"
import { PATH_TOOL, standingOf } from "../reading.ts"
import type { WriteRecord } from "../record.ts"

/** A place in the order of claims. */
export interface Cursor {
  readonly claimedAt: number
  readonly writeId: string
}

/** Earliest claim first. */
export const claimOrder: Order.Order<Cursor> = Order.Struct({ claimedAt: Order.Number, writeId: Order.String })

/** A record is wanted if it meets every condition that is given. Times are in epoch milliseconds. */
export interface Selection {
  /** The time at which `status` is judged. */
  readonly now: number
  /** Its scope is one of these. */
  readonly scopes?: ReadonlyArray<string> | undefined
  readonly tool?: string | undefined
  readonly key?: string | undefined
  readonly idempotencyKey?: string | undefined
  /** It has all of these labels. */
  readonly labels?: Readonly<Record<string, string>> | undefined
  /** As `Writes.list` gives it. */
  readonly status?: string | undefined
  /** It was claimed at this time or later. */
  readonly since?: number | undefined
  /** It was claimed before this time. */
  readonly until?: number | undefined
  /** This is part of its key, its summary, its idempotency key or a label's value, in any letter case. */
  readonly text?: string | undefined
}

/** Whether `part` is in `text`, in any letter case. */
export const containsText = (text: string | undefined, part: string): boolean =>
  text !== undefined && new RegExp(RegExps.escape(part), "iu").test(text)

export const isSelected = (where: Selection, record: WriteRecord): boolean => {
  const { now, scopes, labels = {}, status, since = -Infinity, until = Infinity, text } = where
  const { key, summary, idempotencyKey, labels: stored = {} } = record
  return (
    record.tool !== PATH_TOOL &&
    (scopes?.includes(record.scope) ?? true) &&
    (where.tool ?? record.tool) === record.tool &&
    (where.key ?? key) === key &&
    (where.idempotencyKey ?? idempotencyKey) === idempotencyKey &&
    since <= record.claimedAt &&
    record.claimedAt < until &&
    Object.entries(labels).every(([name, value]) => stored[name] === value) &&
    (status === undefined || status === standingOf(record, now)) &&
    (text === undefined ||
      [key, summary, idempotencyKey, ...Object.values(stored)].some((field) => containsText(field, text)))
  )
}
