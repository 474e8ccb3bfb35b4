/** The change that makes every claim lose that is under way and not yet stored, as a pure function. */
import { remember } from "../history.ts"
import { idempotencyKeyOf } from "../keys.ts"
import type { Labels } from "../labels.ts"
import type { RecordIn, WriteRecord } from "../record.ts"
import type { Intent, Stamp } from "../transitions.ts"

/** What a placeholder shows in lists. */
export interface Description {
  readonly labels: Labels
  readonly summary: string | undefined
  readonly idempotent: boolean
}

const NEVER_SENT = { code: "cancelled", message: "Its approval ended before it was sent." }

/** Whether the record is only a placeholder from `fenceClaim`. Any other history begins with a claim, or with a doubt. */
export const isPlaceholder = ({ state, history }: WriteRecord): boolean =>
  state._tag === "NotApplied" && history?.length === 1 && history[0]?.event === "refused"

/**
 * A claim replaces the version of the record that its sender read, or inserts a record if there was none. So it loses to
 * any new version. A write with no record gets a placeholder, which says that it was not applied.
 */
export const fenceClaim = (
  previous: RecordIn<"NotApplied"> | undefined,
  { writeId, scope, tool, key, occurrence, paramsHash }: Intent,
  { labels, summary, idempotent }: Description,
  { now, version }: Stamp
): WriteRecord => {
  if (previous) {
    const { shownVersion: _shown, ...kept } = previous
    return { ...kept, version, updatedAt: Math.floor(now) }
  }
  return {
    writeId,
    version,
    scope,
    tool,
    key,
    paramsHash,
    idempotencyKey: idempotencyKeyOf(writeId, paramsHash, 0),
    generation: 0,
    claim: version,
    claimedAt: Math.floor(now),
    updatedAt: Math.floor(now),
    state: { _tag: "NotApplied", failure: NEVER_SENT },
    audit: [],
    history: remember([], { event: "refused", outcome: NEVER_SENT.code, message: NEVER_SENT.message }, now),
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(occurrence > 1 && { occurrence }),
    ...(summary !== undefined && { summary }),
    ...(idempotent && { idempotent })
  }
}
