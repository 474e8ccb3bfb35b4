/** Keeps a sequence to one path, however often it runs and however many runs race. */
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { asUnsent, permanent } from "../../errors/construct.ts"
import { currentTime } from "../../internal/now.ts"
import { fromFailure } from "../../writes/failures.ts"
import { mayHaveLanded } from "../../writes/reading.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../../writes/store/access.ts"
import type { Service } from "../../writes/store/service.ts"
import { fenceClaim } from "../../writes/transitions/fence.ts"
import type { Path } from "./path.ts"
import { askIdOf, learn } from "./path.ts"
import type { Entry, PassedOver, Step } from "./stored.ts"
import { appendEntry, readEntry } from "./stored.ts"

const MAX_TRIES = 32
const FIRST_POLL = 10
const LONGEST_POLL = 500

/** How often a step gives way, so that the steps which run beside it have begun before it takes them for left out. */
const TICKS_FOR_SIBLINGS = 8

/** A step's place in one run of one path. */
export interface OnPath {
  readonly path: Path
  readonly step: Step
  /** How many steps the run had begun before this one. */
  readonly begunBefore: number
  /** Whether an entry has been stored for the claim that comes next. */
  isSaved: boolean
}

const unsent = Effect.mapError(asUnsent<Classified>)

const contended = () => storeUnavailable("Other runs of this sequence kept changing its path. Nothing was sent.")

const readNewEntries = Effect.fnUntraced(function* (path: Path, store: Service) {
  for (; ; path.entries++) {
    const entry = yield* readEntry(store, path.log, path.entries)
    if (entry === undefined) return
    learn(path, entry)
  }
})

/** Reads what earlier runs have stored, once for each run. */
export const loadPath = (path: Path, store: Service): Effect.Effect<void, Classified> =>
  path.oneAtATime.withPermit(
    Effect.suspend(() =>
      path.store ? Effect.void : Effect.map(unsent(readNewEntries(path, store)), () => void (path.store = store))
    )
  )

/** Says whether a step has been made, or may have been. If not, any claim of it that another run has begun will lose. */
const isMadeOrFenced = Effect.fnUntraced(function* (path: Path, store: Service, step: Step) {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* withStoreTimeout(() => store.read(step.writeId))
    if (record === undefined ? path.made.has(step.writeId) : mayHaveLanded(record)) return true
    const fenced = fenceClaim(record, step, { why: "Its sequence took another way." }, yield* stamp)
    const save = () => (record ? store.compareAndSet(record.version, fenced) : store.insert(fenced))
    if (yield* withStoreTimeout(save)) return false
  }
  return yield* contended()
})

const offThePath = ({ tool }: Step, made: ReadonlyArray<Step>): PermanentError =>
  permanent({
    code: "key_conflict",
    applied: "maybe",
    message:
      `${tool} was not sent, because an earlier run of this sequence took another way. That run made these steps, ` +
      `or may have, and this run has left them out: ${[...new Set(made.map((step) => step.tool))].join(", ")}.`,
    partialResult: { steps_made: made.map((step) => ({ tool: step.tool, write_id: step.writeId })) }
  })

/** The steps that came before this one on the path, and that this run has not made. */
const unmetBefore = ({ path, step }: OnPath): Array<Step> => {
  const known = path.steps.get(step.writeId)
  // If this run asks for a write more often than any before it, that is a new step.
  const own = known && known.ask >= step.ask ? known.place : Infinity
  return [...path.unmet].flatMap((writeId) => path.steps.get(writeId) ?? []).filter(({ place }) => place <= own)
}

/** The refusals that the code had heard when it asked for this step, and so has passed over. */
const refusalsBefore = ({ path, step, begunBefore }: OnPath): Array<PassedOver> => {
  const found: Array<PassedOver> = []
  for (const earlier of path.unsavedRefusals.values()) {
    if (earlier.begunBefore > begunBefore) break
    if (earlier.refusal.writeId !== step.writeId) found.push(earlier.refusal)
  }
  return found
}

const append = Effect.fnUntraced(function* (path: Path, store: Service, entry: Entry) {
  const isStored = yield* appendEntry(store, path.log, path.entries, entry)
  if (!isStored) return yield* Effect.as(readNewEntries(path, store), false)
  learn(path, entry)
  path.entries++
  return true
})

/** Why a step may not be claimed. With `isOffPath`, no later step of this run may be either. */
export interface Detour {
  readonly error: Classified
  readonly isOffPath: boolean
  /** The steps that an earlier run made, and that this one has not reached. */
  readonly leftOut?: ReadonlyArray<Step>
}

/**
 * Saves the path up to and including this step, unless that would be a second path. Each claim needs an entry, which
 * orders it against other runs. Until `isClaimNext`, an entry that says nothing new is left out, so that a step which
 * waits for a person does not make its path longer each time that it is asked for.
 */
export const extendPath = Effect.fnUntraced(
  function* (onPath: OnPath, store: Service, isClaimNext: boolean): Effect.fn.Return<Detour | undefined, Classified> {
    const { path, step } = onPath
    onPath.isSaved = false
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const refusal = path.passedOver.get(askIdOf(step))
      if (refusal) return { error: fromFailure(refusal.failure), isOffPath: false }
      for (let tick = 0; tick < TICKS_FOR_SIBLINGS && unmetBefore(onPath).length > 0; tick++) yield* Effect.yieldNow

      const unmet = unmetBefore(onPath)
      const made = yield* Effect.filter(unmet, (other) => isMadeOrFenced(path, store, other))
      if (made.length > 0) return { error: offThePath(step, made), isOffPath: true, leftOut: made }
      const passedOver = refusalsBefore(onPath)
      const entry = {
        steps: [...path.unsavedSteps.values(), step],
        passedOver,
        dropped: unmet.map(({ writeId }) => writeId)
      }
      const isKnown = path.steps.has(step.writeId) && entry.steps.length + passedOver.length + unmet.length === 1
      if (isKnown && !isClaimNext) return undefined
      onPath.isSaved = yield* append(path, store, entry)
      if (onPath.isSaved) return undefined
    }
    return yield* contended()
  },
  (self, { path }) => path.oneAtATime.withPermit(unsent(self))
)

/**
 * Parallel branches need not reach their steps in the same order in every run. So this waits until the run has asked for the
 * steps that it seemed to leave out, and says whether it has. It waits at most `timeout` milliseconds, and never past the
 * call's deadline.
 */
export const awaitBranches = Effect.fnUntraced(function* (
  hasArrived: () => boolean,
  timeout: number,
  deadlineAt: number
): Effect.fn.Return<boolean> {
  const patience = Math.min(timeout, deadlineAt - (yield* currentTime))
  for (let tick = 0; tick < TICKS_FOR_SIBLINGS && !hasArrived(); tick++) yield* Effect.yieldNow
  for (let left = patience, poll = FIRST_POLL; !hasArrived(); left -= poll, poll = Math.min(poll * 2, LONGEST_POLL)) {
    if (left <= 0) return false
    yield* Effect.sleep(Math.min(poll, left))
  }
  return true
})

/** Saves what is in no entry yet. The sequence has succeeded or gone on, so it has passed over each refusal. */
export const closePath = Effect.fnUntraced(
  function* (path: Path): Effect.fn.Return<void, Classified> {
    // A call that the library runs again keeps the steps that it found made in `path.made`.
    const hasNews = () => path.unsavedRefusals.size > 0 || (!path.isRerun && path.unsavedSteps.size > 0)
    for (let tries = 0; tries < MAX_TRIES && path.store && hasNews(); tries++) {
      const passedOver = [...path.unsavedRefusals.values()].map(({ refusal }) => refusal)
      yield* append(path, path.store, { steps: [...path.unsavedSteps.values()], passedOver, dropped: [] })
    }
  },
  (self, path) => path.oneAtATime.withPermit(self)
)
