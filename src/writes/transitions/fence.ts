/** The change that makes every claim lose that is under way and not yet stored, as a pure function. */
import { remember } from "../history.ts"
import type { Labels } from "../labels.ts"
import type { WriteRecord } from "../record.ts"
import type { Intent } from "./claims.ts"
import { settledRecord } from "./claims.ts"
import type { Stamp } from "./move.ts"

/** What a placeholder shows in lists. */
export interface Description {
  readonly labels?: Labels | undefined
  readonly summary?: string | undefined
  readonly idempotent?: boolean | undefined
  /** Why the write was not sent. */
  readonly why?: string | undefined
}

/** Whether the record is only a placeholder from `fenceClaim`. Any other history begins with a claim, or with a doubt. */
export const isPlaceholder = ({ state, history }: WriteRecord): boolean =>
  state._tag === "NotApplied" && history?.length === 1 && history[0]?.event === "refused"

/**
 * A claim replaces the version of the record that its sender read, or inserts a record if there was none. So it loses to
 * any new version. A write with no record gets a placeholder, which says that it was not applied.
 */
export const fenceClaim = (
  previous: WriteRecord | undefined,
  identity: Omit<Intent, "params">,
  { labels, summary, idempotent, why = "Its approval ended before it was sent." }: Description,
  stamp: Stamp
): WriteRecord => {
  if (previous) {
    const { shownVersion: _shown, ...kept } = previous
    return { ...kept, version: stamp.version, updatedAt: Math.floor(stamp.now) }
  }
  const failure = { code: "cancelled", message: why }
  return {
    ...settledRecord(identity, { _tag: "NotApplied", failure }, stamp, { labels, summary }),
    history: remember([], { event: "refused", outcome: failure.code, message: why }, stamp.now),
    ...(idempotent && { idempotent })
  }
}
