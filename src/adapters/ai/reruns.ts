/** Gives each call the path that keeps a sequence to one way through its steps, however often it is run. */
import { canonical } from "../../internal/canonical.ts"
import { awaitsApproval, isFailure, isRed } from "../../toolbox/results/inspect.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import type { Path } from "../../tools/path/path.ts"
import { keptOf, rerunPath } from "../../tools/path/path.ts"
import type { CallEntry, Turn } from "./history.ts"
import { markOf } from "./mark.ts"
import type { Note } from "./note.ts"

export interface Rerun {
  /** Gives a new path for one more run of the call. It knows what the earlier runs did. */
  readonly begin: () => Path
  /** What the history must keep if the call now has this result. */
  readonly noteFor: (result: ToolResult, isResumed: boolean) => Note
}

/**
 * A resume can tell the model that a sequence did not finish, and that it may ask again. The call with which it asks
 * again continues that sequence, so that no step is repeated after a prune and no second path is taken.
 */
const continuedBy = (earlier: ReadonlyArray<Turn>, { call }: CallEntry): Note["rerun"] => {
  const sameTool = earlier.flatMap(({ entries }) => entries).filter((other) => other.call.name === call.name)
  if (!sameTool.some(({ note }) => note.rerun)) return undefined
  return sameTool.findLast((other) => canonical(other.call.arguments) === canonical(call.arguments))?.note.rerun
}

/** `entry` is one of the calls of `turn`. */
export const rerunOf = (scope: string, turns: ReadonlyArray<Turn>, turn: Turn, entry: CallEntry): Rerun => {
  const mark = markOf(turn.head)
  const stored = entry.note.rerun ?? continuedBy(turns.slice(0, turns.indexOf(turn)), entry)
  // The replies of earlier releases have no id. A call's own id is not enough, since other conversations repeat it.
  const id = stored?.id ?? `${mark.id ?? crypto.randomUUID()}/${entry.call.id}`
  let latest: Path | undefined
  const keptSoFar = () => (latest ? keptOf(latest) : stored?.kept)
  return {
    begin: () => (latest = rerunPath(scope, id, keptSoFar())),
    noteFor: (result, isResumed) => {
      const kept = keptSoFar()
      if (kept === undefined || !isFailure(result)) return {}
      if (isRed(result) || awaitsApproval(result)) return { rerun: { id, kept } }
      // If a sequence fails without ever having waited, a caller who asks again starts afresh.
      const isUnfinished = kept.made.length > 0 && (isResumed || stored !== undefined)
      // The call that continues it has waited for no approval, so it may ask for a new one.
      return isUnfinished ? { rerun: { id, kept: { ...kept, awaited: [] } } } : {}
    }
  }
}
