/**
 * How agents and adapters call a toolbox. They pass the options of a turn, and each answer says where its writes stand.
 */
import * as Effect from "effect/Effect"
import type { Run } from "../tools/run.ts"
import { makeRun } from "../tools/run.ts"
import { noteAnswer, refusalWhileHeld } from "./held.ts"
import { catalogOf, kindOf } from "./inquiry.ts"
import { prepare } from "./prepare.ts"
import { awaitsApproval, isRed } from "./results/inspect.ts"
import type { ToolResult } from "./results/ToolResult.ts"
import { fromError } from "./results/ToolResult.ts"
import type { Answer, HandedTurn, Turn } from "./turn.ts"
import { CurrentTurn } from "./turn.ts"
import type { Call, Toolbox } from "./types.ts"

export type RunTurn<R> = (calls: ReadonlyArray<Call>, turn: Turn) => Effect.Effect<Array<Answer>, never, R>

// The keys are the `execute` and `executeAll` functions that `Toolbox.make` made. If a toolbox has any other function
// there, a user has replaced it, and the user's function must run.
const originals = new WeakMap<object, RunTurn<unknown>>()

export const registerOriginal = <R>(execute: object, run: RunTurn<R>): void => void originals.set(execute, run)

const originalOf = <R>(execute: object) => originals.get(execute) as RunTurn<R> | undefined

/** How long a user's code has to hand back the answers of calls that were cancelled. */
const TIME_TO_ANSWER = "5 seconds"

/**
 * A user's `execute` cannot see `cancelled`, so a cancellation interrupts it. If it has reached one of our toolboxes,
 * that toolbox first gets time to say where its writes stand.
 */
const untilCancelled = <A, R>(own: Effect.Effect<A, never, R>, handed: HandedTurn): Effect.Effect<A, never, R> => {
  const { cancelled } = handed.turn
  if (cancelled === undefined) return own
  const wait = Effect.suspend(() => (handed.isTaken ? Effect.sleep(TIME_TO_ANSWER) : Effect.void))
  return Effect.raceFirst(own, cancelled.pipe(Effect.andThen(wait), Effect.andThen(Effect.interrupt)))
}

const waitsForPerson = (result: ToolResult): boolean => isRed(result) || awaitsApproval(result)

const stillHolds = ({ holds }: Run, { result, writes }: Answer): boolean =>
  waitsForPerson(result) && writes.some(({ intent }) => holds.has(intent.writeId))

const throughOwnCode = <R>(
  toolbox: Toolbox<R>,
  calls: ReadonlyArray<Call>,
  turn: Turn,
  own: () => Effect.Effect<ReadonlyArray<ToolResult>, never, R>
): Effect.Effect<Array<Answer>, never, R> =>
  Effect.suspend(() => {
    const answers: Array<Answer> = []
    const { run = makeRun() } = turn
    const handed: HandedTurn = { turn: { ...turn, run }, answers, isTaken: false }
    return Effect.map(untilCancelled(Effect.provideService(own(), CurrentTurn, handed), handed), (results) =>
      results.map((result, index) => {
        const id = calls[index]?.id
        const inner = calls.length === 1 ? answers : answers.filter((answer) => answer.id === id)
        // The user's code may have turned the result of a write that waits for a person into something else.
        const hidden = waitsForPerson(result) ? undefined : inner.findLast((answer) => stillHolds(run, answer))
        const answer = { id, result: hidden?.result ?? result, writes: inner.flatMap(({ writes }) => writes) }
        const call = calls[index]
        if (call) noteAnswer(run, prepare(catalogOf(toolbox), call), answer)
        return answer
      })
    )
  })

const oneByOne = <R>(toolbox: Toolbox<R>, calls: ReadonlyArray<Call>, turn: Turn) =>
  Effect.suspend(() => {
    const inRun = { ...turn, run: turn.run ?? makeRun() }
    return Effect.forEach(calls, (call) => answerOne(toolbox, call, inRun))
  })

/** `toolbox.executeAll`, with a turn. */
export const answerAll = <R>(
  toolbox: Toolbox<R>,
  calls: ReadonlyArray<Call>,
  turn: Turn
): Effect.Effect<Array<Answer>, never, R> => {
  const run = originalOf<R>(toolbox.executeAll)
  if (run === undefined) return throughOwnCode(toolbox, calls, turn, () => toolbox.executeAll(calls))
  return originals.has(toolbox.execute) ? run(calls, turn) : oneByOne(toolbox, calls, turn)
}

/** `toolbox.execute`, with a turn. */
export const answerOne = <R>(toolbox: Toolbox<R>, call: Call, turn: Turn): Effect.Effect<Answer, never, R> => {
  if (originals.has(toolbox.execute)) return Effect.map(answerAll(toolbox, [call], turn), (all) => all[0] as Answer)
  const own = () => Effect.map(toolbox.execute(call), (result) => [result])
  const answered = Effect.map(throughOwnCode(toolbox, [call], turn, own), (all) => all[0] as Answer)
  if (turn.run === undefined || kindOf(toolbox, String(call?.name)) !== "write") return answered
  return Effect.flatMap(refusalWhileHeld(turn.run, prepare(catalogOf(toolbox), call)), (error) =>
    error ? Effect.succeed({ id: call.id, result: fromError(error), writes: [] }) : answered
  )
}
