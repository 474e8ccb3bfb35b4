/** An agent's run as a workflow. Each Activity takes the run to its next checkpoint, and stores what has changed. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Activity from "effect/workflow/Activity"
import type { Classified } from "../../errors/colours.ts"
import { plainJson } from "../../toolbox/results/plainJson.ts"
import type * as Agent from "../ai/Agent.ts"
import { Failure, storable } from "./failure.ts"
import { Hold, holdBriefly, holdForDoubt, holdWhileOpen } from "./hold.ts"
import type { Engine } from "./memos.ts"
import { park } from "./park.ts"

/** A schema for plain JSON that this library made. It is stored as text, so that no engine changes it on the way. */
export const jsonText = <A>(): Schema.Codec<A, string> => Schema.fromJsonString(Schema.Any)

type Ending = Omit<Agent.Answered, "history"> | Omit<Agent.Stopped, "history">

/** Engines keep these for as long as a workflow lasts, so a new field must be optional. */
const Checkpoint = Schema.Struct({
  /** How many messages at the start of the previous checkpoint are unchanged. */
  kept: Schema.Int,
  added: jsonText<Agent.History>(),
  holds: Schema.optionalKey(Schema.Array(Hold)),
  ending: Schema.optionalKey(jsonText<Ending>())
})

type Checkpoint = typeof Checkpoint.Type

type Progress = Agent.Outcome | { readonly _tag: "Going"; readonly history: Agent.History }

/** `stored` is the latest checkpoint, if there is one. */
export type Start<R> = (
  stored: Agent.History | undefined,
  checkpoint: (history: Agent.History) => Effect.Effect<void>
) => Effect.Effect<Agent.Outcome, Classified, R>

/**
 * Runs the agent in a fiber of its own, which waits at each checkpoint until the next one is asked for. By then the
 * engine has stored it. So one run, with one loop guard, spans many Activities.
 */
const stepper = <R>(start: Start<R>, scope: Scope) => {
  let asked = -1
  let next = Deferred.makeUnsafe<Progress, Classified>()
  let gate: Latch.Latch | undefined
  const checkpoint = (history: Agent.History) =>
    Effect.suspend(() => {
      const own = (gate = Latch.makeUnsafe())
      return Effect.andThen(Deferred.succeed(next, { _tag: "Going", history }), own.await)
    })
  const goOn = (stored: Agent.History | undefined) => {
    const waiting = gate
    gate = undefined
    const run = Effect.suspend(() => start(stored, checkpoint)).pipe(Effect.onExit((exit) => Deferred.done(next, exit)))
    return waiting ? waiting.open : Effect.forkIn(Effect.interruptible(run), scope)
  }
  return Effect.fnUntraced(function* (n: number, stored: Agent.History | undefined) {
    // The engine runs an Activity again if it was interrupted.
    if (asked !== n) {
      asked = n
      next = Deferred.makeUnsafe()
      yield* goOn(stored)
    }
    return yield* Deferred.await(next)
  })
}

/** Waits for a decision. If the request is not open, its call was granted and failed yellow, so this only waits briefly. */
const holdForApprovedCall = (approvalId: string, waits: number): Effect.Effect<Hold> =>
  Effect.flatMap(holdWhileOpen(approvalId), (hold) => (hold ? Effect.succeed(hold) : holdBriefly(waits)))

const toCheckpoint = Effect.fnUntraced(function* (
  progress: Progress,
  before: Agent.History,
  waits: number
): Effect.fn.Return<Checkpoint> {
  const { history, ...rest } = progress
  const differs = history.findIndex((message, at) => JSON.stringify(message) !== JSON.stringify(before[at]))
  const kept = differs < 0 ? history.length : differs
  const changes = { kept, added: history.slice(kept) }
  if (rest._tag === "Going") return changes
  if (rest._tag !== "NeedsConfirmation") return { ...changes, ending: rest }
  const holds = yield* Effect.forEach(rest.writes, ({ writeId, approvalId }) =>
    approvalId === undefined ? holdForDoubt(writeId, waits, true) : holdForApprovedCall(approvalId, waits)
  )
  return { ...changes, holds }
})

const withHistory = (error: Classified) =>
  storable(error, error.partialResult === undefined ? undefined : plainJson(error.partialResult))

export const runDurably = Effect.fnUntraced(function* <R>(
  start: Start<R>
): Effect.fn.Return<Agent.Answered | Agent.Stopped, Classified, R | Engine | Scope> {
  const advance = stepper(start, yield* Effect.scope)
  let history: Agent.History | undefined
  // The agent's own limits bound this loop. A new run of the agent starts only after a hold has ended.
  for (let n = 0, waits = 0; ; n++) {
    const before: Agent.History = history ?? []
    const execute: Effect.Effect<Checkpoint, Classified, R> = advance(n, history).pipe(
      Effect.flatMap((progress) => toCheckpoint(progress, before, waits)),
      Effect.mapError(withHistory)
    )
    const name = `checkpoint/${n}`
    const { kept, added, holds, ending } = yield* Activity.make({ name, success: Checkpoint, error: Failure, execute })
    history = [...before.slice(0, kept), ...added]
    if (ending) return { ...ending, history }
    if (history.length > before.length) waits = 0
    if (holds) {
      yield* park(name, holds, { maySuspend: true })
      waits++
    }
  }
}, Effect.scoped)
