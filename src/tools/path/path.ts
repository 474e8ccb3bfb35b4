/** What one run of a sequence knows of its path: what earlier runs did, and what this one has done so far. */
import * as Semaphore from "effect/Semaphore"
import { writeIdOfApproval } from "../../writes/approvals/request.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Intent } from "../../writes/transitions.ts"
import type { Entry, KeptSteps, Log, MadeStep, PassedOver, Step } from "./stored.ts"

export interface Path {
  readonly log: Log
  /** True if the library itself runs the same call again. Its steps then mean what they meant the first time. */
  readonly isRerun: boolean
  /** Parallel steps read and append one at a time. */
  readonly oneAtATime: Semaphore.Semaphore
  /** The store of the first step. A sequence has none of its own. */
  store: Service | undefined
  /** How many entries of the log this run has read or written. */
  entries: number
  /** The steps on the path, by write id, each with its place in the order in which they first came. */
  readonly steps: Map<string, Step & { readonly place: number }>
  /** The write ids of the steps on the path that this run has neither made nor is making. */
  readonly unmet: Set<string>
  /** The writes that this run has made or is making, by write id. Each has the step that first asked for it. */
  readonly met: Map<string, Step>
  /** By `askIdOf`. */
  readonly passedOver: Map<string, PassedOver>
  /** How often this run has asked for each write. */
  readonly asks: Map<string, number>
  /** How many steps this run has begun. It tells a refusal that came before a step from one beside it. */
  begun: number
  /** The steps that this run has found made, and that are in no entry yet. By write id. */
  readonly unsavedSteps: Map<string, Step>
  /** This run's refusals that are in no entry yet, oldest first. By `askIdOf`. */
  readonly unsavedRefusals: Map<string, { readonly refusal: PassedOver; readonly begunBefore: number }>
  readonly made: Map<string, MadeStep>
  /** The write ids of the steps that this run, or an earlier run of the same call, has seen in doubt. */
  readonly doubted: Set<string>
  /** The requests that steps have waited for, by `writeIdOfApproval`. */
  readonly awaited: Map<string, string>
}

export const askIdOf = ({ writeId, ask }: Pick<Step, "writeId" | "ask">): string => `${writeId}/${ask}`

export const stepOf = ({ writeId, scope, tool, key, occurrence, paramsHash }: Intent, ask: number): Step => ({
  writeId,
  scope,
  tool,
  key,
  occurrence,
  paramsHash,
  ask
})

export const countAsk = ({ asks }: Path, name: string): number => {
  const ask = (asks.get(name) ?? 0) + 1
  asks.set(name, ask)
  return ask
}

/** Takes in one entry of the log, whichever run wrote it. */
export const learn = (path: Path, { steps, passedOver, dropped }: Entry): void => {
  for (const writeId of dropped) {
    if (path.made.has(writeId)) continue
    path.steps.delete(writeId)
    path.unmet.delete(writeId)
  }
  for (const refusal of passedOver) {
    path.passedOver.set(askIdOf(refusal), refusal)
    path.unsavedRefusals.delete(askIdOf(refusal))
  }
  for (const step of steps) {
    path.unsavedSteps.delete(step.writeId)
    const place = path.steps.get(step.writeId)?.place ?? path.entries
    path.steps.set(step.writeId, { ...step, place })
    if (!path.met.has(step.writeId)) path.unmet.add(step.writeId)
  }
}

const makePath = (log: Log, isRerun: boolean): Path => ({
  log,
  isRerun,
  oneAtATime: Semaphore.makeUnsafe(1),
  store: undefined,
  entries: 0,
  steps: new Map(),
  unmet: new Set(),
  met: new Map(),
  passedOver: new Map(),
  asks: new Map(),
  begun: 0,
  unsavedSteps: new Map(),
  unsavedRefusals: new Map(),
  made: new Map(),
  doubted: new Set(),
  awaited: new Map()
})

/** The path that every call of a sequence with this `key` shares. */
export const keyedPath = (scope: string, sequence: string, key: string): Path =>
  makePath({ scope, name: JSON.stringify([sequence, key]) }, false)

/**
 * The path of one call that the library may run again, as on a resume or in a workflow. `id` is the same each time, and
 * no other call has it. Make a new one for each run, from what `keptOf` gave after the run before.
 */
export const rerunPath = (scope: string, id: string, kept?: KeptSteps): Path => {
  const path = makePath({ scope, name: JSON.stringify([id]) }, true)
  if (kept === undefined) return path
  for (const step of kept.made) path.made.set(step.writeId, step)
  for (const approvalId of kept.awaited) path.awaited.set(writeIdOfApproval(approvalId), approvalId)
  learn(path, { steps: kept.made, passedOver: kept.passedOver, dropped: [] })
  for (const step of kept.doubted ?? []) {
    // It was the last step to begin, so only a step that is new to the path can have left it out.
    path.steps.set(step.writeId, { ...step, place: Infinity })
    path.unmet.add(step.writeId)
    path.doubted.add(step.writeId)
  }
  return path
}

/** What a call that waits must keep, as plain JSON. There is nothing to keep for a single write. */
export const keptOf = (path: Path): KeptSteps | undefined => {
  const { made, passedOver, awaited } = path
  const doubted = [...path.steps.values()]
    .filter(({ writeId }) => path.doubted.has(writeId) && !made.has(writeId))
    .map(({ place: _place, ...step }) => step)
  if (made.size + passedOver.size + awaited.size + doubted.length === 0) return undefined
  return {
    made: [...made.values()],
    passedOver: [...passedOver.values()],
    awaited: [...awaited.values()],
    ...(doubted.length > 0 && { doubted })
  }
}
