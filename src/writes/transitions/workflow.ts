/** The changes that only a workflow makes to a write record, as pure functions. */
import { remember } from "../history.ts"
import type { RecordIn, WriteRecord } from "../record.ts"
import type { Stamp } from "../transitions.ts"

/** Notes that another execution was given this write's result and relies on it. Its maker then does not undo it. */
export const markShared = (record: RecordIn<"Applied">, execution: string, stamp: Stamp): WriteRecord => {
  const { shownVersion: _shown, ...kept } = record
  return { ...kept, sharedWith: execution, version: stamp.version, updatedAt: Math.floor(stamp.now) }
}

/** Takes a workflow's question off a person's list, because the workflow has gone on without an answer. */
export const closeQuestion = (record: RecordIn<"Unknown">, by: string, note: string, stamp: Stamp): WriteRecord => {
  const { shownVersion: _shown, followUp: _followUp, ...kept } = record
  const history = remember(record.history, { event: "decided", outcome: "applied", by, note }, stamp.now)
  const state = { _tag: "Applied", result: null } as const
  return { ...kept, state, history, version: stamp.version, updatedAt: Math.floor(stamp.now) }
}
