/** Keeps a sequence to one path, however often it runs and however many runs race. */
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { amend, permanent } from "../../errors/construct.ts"
import { fromFailure } from "../../writes/failures.ts"
import { mayHaveLanded } from "../../writes/reading.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../../writes/store/access.ts"
import type { Service } from "../../writes/store/service.ts"
import { fenceClaim } from "../../writes/transitions/fence.ts"
import type { Path } from "./path.ts"
import { askIdOf, learn } from "./path.ts"
import type { Entry, Step } from "./stored.ts"
import { appendEntry, readEntry } from "./stored.ts"

/** Each claim of a step adds one entry. */
export const MAX_ENTRIES = 10_000

const MAX_TRIES = 32

/** How often a step gives way, so that the steps which run beside it have begun before it takes them for left out. */
const TICKS_FOR_SIBLINGS = 8

/** A step's place in one run of one path. */
export interface OnPath {
  readonly path: Path
  readonly step: Step
  /** How many steps the run had begun before this one. */
  readonly begunBefore: number
}

const unsent = Effect.mapError((error: Classified) => amend(error, { applied: "no" }))

const contended = () => storeUnavailable("Other runs of this sequence kept changing its path. Nothing was sent.")

const readNewEntries = Effect.fnUntraced(function* (path: Path, store: Service) {
  for (; path.entries < MAX_ENTRIES; path.entries++) {
    const entry = yield* readEntry(store, path.log, path.entries)
    if (entry === undefined) return
    learn(path, entry)
  }
  const message = `This sequence has tried ${MAX_ENTRIES} writes, which is the limit. Nothing was sent.`
  return yield* permanent({ code: "business_reject", message })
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
  const own = path.steps.get(step.writeId)?.place ?? Infinity
  return [...path.unmet].flatMap((writeId) => path.steps.get(writeId) ?? []).filter(({ place }) => place <= own)
}

const append = Effect.fnUntraced(function* (path: Path, store: Service, entry: Entry) {
  const isStored = yield* appendEntry(store, path.log, path.entries, entry)
  if (!isStored) return yield* Effect.as(readNewEntries(path, store), false)
  learn(path, entry)
  path.entries++
  path.unsaved.steps = path.unsaved.steps.filter((step) => !entry.steps.includes(step))
  path.unsaved.refusals = path.unsaved.refusals.filter((refusal) => !path.passedOver.has(askIdOf(refusal)))
  return true
})

/** Why a step may not be claimed. With `isOffPath`, no later step of this run may be either. */
export interface Detour {
  readonly error: Classified
  readonly isOffPath: boolean
}

/** Saves the path up to and including this step, which is about to be claimed, unless that would be a second path. */
export const extendPath = Effect.fnUntraced(
  function* (onPath: OnPath, store: Service): Effect.fn.Return<Detour | undefined, Classified> {
    const { path, step, begunBefore } = onPath
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const refusal = path.passedOver.get(askIdOf(step))
      if (refusal) return { error: fromFailure(refusal.failure), isOffPath: false }
      for (let tick = 0; tick < TICKS_FOR_SIBLINGS && unmetBefore(onPath).length > 0; tick++) yield* Effect.yieldNow

      const unmet = unmetBefore(onPath)
      const made = yield* Effect.filter(unmet, (other) => isMadeOrFenced(path, store, other))
      if (made.length > 0) return { error: offThePath(step, made), isOffPath: true }
      const passedOver = path.unsaved.refusals
        .filter((earlier) => earlier.begunBefore <= begunBefore && earlier.writeId !== step.writeId)
        .map(({ writeId, ask, failure }) => ({ writeId, ask, failure }))
      const entry = { steps: [...path.unsaved.steps, step], passedOver, dropped: unmet.map(({ writeId }) => writeId) }
      if (yield* append(path, store, entry)) return undefined
    }
    return yield* contended()
  },
  (self, { path }) => path.oneAtATime.withPermit(unsent(self))
)

/** Saves every refusal that is left as passed over. The sequence has succeeded, or has gone on to another step. */
export const closePath = Effect.fnUntraced(
  function* (path: Path): Effect.fn.Return<void, Classified> {
    for (let tries = 0; tries < MAX_TRIES && path.store && path.unsaved.refusals.length > 0; tries++) {
      const passedOver = path.unsaved.refusals.map(({ writeId, ask, failure }) => ({ writeId, ask, failure }))
      yield* append(path, path.store, { steps: path.unsaved.steps, passedOver, dropped: [] })
    }
  },
  (self, path) => path.oneAtATime.withPermit(self)
)
