/** What a person had on the screen, in a few characters that a link or a form carries. It lets a later page say what changed. */
import * as Predicate from "effect/Predicate"
import { digest } from "../internal/canonical.ts"
import type { HistoryEntry } from "../operations/history.ts"
import type { WriteView } from "../operations/views/write.ts"

const MOST_FIELDS = 60

type Parameter = readonly [name: string, value: unknown]

const parametersOf = ({ approval }: WriteView): ReadonlyArray<Parameter> =>
  approval?.state === "open" && Predicate.isObject(approval.params)
    ? Object.entries(approval.params).slice(0, MOST_FIELDS)
    : []

// The view's secrets are masked already, so a fingerprint tells nothing of them.
const fingerprintOf = (parameter: Parameter): string => digest(JSON.stringify(parameter)).slice(0, 6)

/** The length of the history, and a fingerprint of each parameter that awaits approval. */
export const seenOf = (write: WriteView): string =>
  [write.history.length, ...parametersOf(write).map(fingerprintOf)].join(".")

export interface Changes {
  readonly entries: ReadonlyArray<HistoryEntry>
  /** The parameters of the open request that the person has not seen with these values. */
  readonly parameters: ReadonlyArray<Parameter>
}

/** A history that is full stays the same length. Then, and when `seen` is missing, its last entry is taken as the news. */
export const changesSince = (seen: string | null, write: WriteView): Changes => {
  const [length = "", ...fingerprints] = (seen ?? "").split(".")
  const entries = /^\d+$/.test(length) ? write.history.slice(Number(length)) : []
  const isNew = (parameter: Parameter) => fingerprints.length > 0 && !fingerprints.includes(fingerprintOf(parameter))
  return {
    entries: entries.length > 0 ? entries : write.history.slice(-1),
    parameters: parametersOf(write).filter(isNew)
  }
}
