/** What is wrong with a call's arguments, place by place. */
import type { StandardSchemaV1 } from "effect/StandardSchema"
import { pathOfIssue } from "../../tools/standardSchema/standardSchema.ts"
import type { Path } from "./path.ts"

/** Why one value is refused, though its schema may accept it. The reason quotes no value. */
export interface Objection {
  readonly path: Path
  readonly reason: string
  /** Set if the message should quote the value after the reason. */
  readonly showsValue?: true
}

/** `message` is from the schema. It is empty where we saw for ourselves that a value is missing or of a wrong type. */
export type Fault = Objection | { readonly path: Path; readonly message: string }

/** A megabyte of arguments can hold millions of faults, and a message has room for a few hundred. */
export interface FaultList {
  readonly kept: Array<Fault>
  dropped: number
}

const MOST_KEPT = 1000

export const emptyFaultList = (): FaultList => ({ kept: [], dropped: 0 })

/**
 * Says whether the list has room for one more fault, and counts the fault as dropped if not. Top-level fields get extra
 * room, so that the faults of a long array cannot hide them.
 */
export const hasRoomFor = (list: FaultList, depth: number): boolean => {
  if (list.kept.length < (depth > 1 ? MOST_KEPT : 2 * MOST_KEPT)) return true
  list.dropped++
  return false
}

export const faultsOfStandardIssues = (issues: ReadonlyArray<StandardSchemaV1.Issue>): ReadonlyArray<Fault> =>
  issues.map((issue) => ({ path: pathOfIssue(issue), message: issue.message }))
