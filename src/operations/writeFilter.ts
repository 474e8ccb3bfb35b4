/** The filter of `Writes.list`. A mistaken one would give a wrong answer that looks right, so it is refused. */
import { format } from "effect/Formatter"
import * as Predicate from "effect/Predicate"
import { safeText } from "../redaction/text.ts"
import type { Labels } from "../writes/labels.ts"
import type { Standing } from "../writes/reading.ts"
import type { ListedWrite } from "./activity.ts"

/** Which writes to list. A write must meet every condition that is given. */
export interface Filter {
  /** `""` gives the writes that were made with no scope. */
  readonly scope?: string | undefined
  /** The name that the tool is stored as. */
  readonly tool?: string | undefined
  /** The whole key, as the tool's `key` gave it. */
  readonly key?: string | undefined
  /** The key of the write's latest claim. */
  readonly idempotencyKey?: string | undefined
  /** The write must have all of these labels. */
  readonly labels?: Labels | undefined
  /** `"sending"`, `"in-doubt"`, `"applied"`, `"not-applied"` or `"unconfirmed"`. */
  readonly status?: string | undefined
  /** Claimed at this time or later, in epoch milliseconds. */
  readonly since?: number | undefined
  /** Claimed before this time, in epoch milliseconds. */
  readonly until?: number | undefined
  /** 100 by default. A shorter page is the last one. */
  readonly limit?: number | undefined
  /** The last write of the page before. */
  readonly after?: Pick<ListedWrite, "claimedAt" | "writeId"> | undefined
}

export const STATUSES: ReadonlyArray<Standing> = ["sending", "in-doubt", "applied", "not-applied", "unconfirmed"]

type Rule = readonly [expected: string, holds: (value: unknown) => boolean]

const text: Rule = ["a string", Predicate.isString]

const time: Rule = [
  "a number of epoch milliseconds, as Date.now() gives",
  (value) => Predicate.isNumber(value) && !Number.isNaN(value)
]

/** A `Map` or an Effect has no entries of its own, and would be taken for a filter with no conditions. */
const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  Predicate.isObject(value) && Object.prototype.toString.call(value) === "[object Object]"

const rules: Readonly<Record<keyof Filter, Rule>> = {
  scope: text,
  tool: text,
  key: text,
  idempotencyKey: text,
  labels: ["a record of strings", (value) => isPlainObject(value) && Object.values(value).every(Predicate.isString)],
  status: [`one of ${STATUSES.join(", ")}`, (value) => STATUSES.some((status) => status === value)],
  since: time,
  until: time,
  limit: ["a whole number, 1 or more", (value) => Number.isSafeInteger(value) && Number(value) >= 1],
  after: [
    "the last write of the page before",
    (value) =>
      Predicate.isObject(value) &&
      Number.isSafeInteger(value["claimedAt"]) &&
      Predicate.isString(value["writeId"]) &&
      !value["writeId"].includes("\0")
  ]
}

const shown = (value: unknown): string => safeText(format(value).slice(0, 200))

/** What is wrong with a filter, if anything. */
export const problemWithFilter = (filter: Filter): string | undefined => {
  if (!isPlainObject(filter)) return `The filter must be an object, got ${shown(filter)}.`
  const names = Object.keys(rules)
  const unknown = Object.keys(filter).find((name) => !names.includes(name))
  if (unknown !== undefined) return `The filter has no option ${shown(unknown)}. It has: ${names.join(", ")}.`
  for (const [name, [expected, holds]] of Object.entries(rules)) {
    const value = filter[name]
    if (value !== undefined && !holds(value)) return `${name} must be ${expected}, got ${shown(value)}.`
  }
  const { since = -Infinity, until = Infinity }: Filter = filter
  return since > until ? `since (${since}) must not be later than until (${until}).` : undefined
}
