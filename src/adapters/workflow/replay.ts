/** What the steps of a workflow share while its code runs once, from the top. The first run counts as a replay too. */
import * as Effect from "effect/Effect"
import type * as Semaphore from "effect/Semaphore"
import { WorkflowInstance } from "effect/workflow/WorkflowEngine"

/** A write step as it was first asked for. */
export interface Request {
  /** The name of the step. */
  readonly name: string
  /** JSON text. */
  readonly params: string
  /** Where the step came in its fiber: see `positions`. The first write step of a fiber has none. */
  readonly position?: string
  /** The step has an undo and was asked for inside a race, so it is refused. */
  readonly undoInRace?: boolean
}

/** The saved requests of one tool that has no key. Without a key, a request is found by searching this list. */
export interface RequestList {
  /** How many the engine has. It is unknown until they have been read. */
  saved: number | undefined
  /** Those that no call of this replay has taken yet, oldest first. */
  readonly untaken: Array<Request>
  readonly lock: Semaphore.Semaphore
}

export interface Replay {
  /** For each name that steps have been given: the call that it stands for, and how often it has been used. */
  readonly names: Map<string, { readonly identity: string; uses: number }>
  /** The step names that saved requests have, which no new step may be given. */
  readonly reservedNames: Set<string>
  readonly requestLists: Map<string, RequestList>
  /** For each fiber's id: a hash of the names of the write steps that the fiber has asked for so far. */
  readonly positions: Map<number, string>
  /** The ids of the writes that the finished steps and undos have used. */
  readonly usedWrites: Set<string>
  /** The ids of the steps' writes whose undo has run. */
  readonly undoneWrites: Set<string>
  /** The engine's map of the deferreds that the workflow awaits. */
  readonly awaitedDeferreds: Map<string, number>
  /** What to do when the engine looks up or deletes a name in that map. */
  listeners: Map<string, () => void> | undefined
  /** The workflow's own `WorkflowInstance`, once it is known. A race runs on a copy of it. */
  original: object | undefined
  /** Set when a shutdown has cut an undo short. Earlier steps are then left to the next replay, to keep the order. */
  undoWasCutShort: boolean
}

/** The user makes the workflow's Layer, so there is no service of ours that could hold this. */
const replays = new WeakMap<object, Replay>()

export const currentReplay: Effect.Effect<Replay, never, WorkflowInstance> = Effect.map(
  WorkflowInstance,
  // The engine makes this set for each replay, and the copies of the instance that races run on all share it.
  ({ completedDeferreds: key, awaitedDeferreds }) => {
    const replay = replays.get(key) ?? {
      names: new Map(),
      reservedNames: new Set(),
      requestLists: new Map(),
      positions: new Map(),
      usedWrites: new Set(),
      undoneWrites: new Set(),
      awaitedDeferreds,
      listeners: undefined,
      original: undefined,
      undoWasCutShort: false
    }
    replays.set(key, replay)
    return replay
  }
)
