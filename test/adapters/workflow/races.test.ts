import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Schema } from "effect"
import type { Layer } from "effect"
import { DurableDeferred } from "effect/workflow"
import { Tool } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import type { Body } from "./flow.ts"
import { A, awaitSignal, ending, nap, shopWith, signal, start, thenFail } from "./flow.ts"
import { inMemory } from "./memory.ts"
import { Failure } from "./program.ts"
import { eventually, runnerAt } from "./sqlite.ts"

const nextPath = temporaryPaths()

const race = <R>(name: string, branch: Body<R>) =>
  DurableDeferred.raceAll({ name, success: Schema.Any, error: Failure, effects: [branch] })

const counter = () => {
  let count = 0
  const described = { name: "poll", description: "Counts its calls", parameters: Schema.Struct({}) }
  return Tool.read({ ...described, success: Schema.Int, run: () => Effect.sync(() => ++count) })
}

const engines: Record<string, () => Layer.Layer<Layer.Success<typeof inMemory>, unknown>> = {
  memory: () => inMemory,
  cluster: () => runnerAt(nextPath())
}

describe.each(Object.entries(engines))("on the %s engine", (_name, engine) => {
  for (const [when, between] of [
    ["in one run", () => Effect.void],
    ["with a replay after each", nap]
  ] as const) {
    it.live(`polls in races, and one after them, are each a step of their own, ${when}`, () =>
      Effect.gen(function* () {
        const poll = Durable.call(counter(), {})
        const inRaces = Effect.forEach(["a", "b", "c"], (name) => Effect.tap(race(name, poll), between(name)))
        yield* start(Effect.all([inRaces, Effect.tap(poll, between("last"))]))
        expect(yield* ending).toEqual([[1, 2, 3], 4])
      }).pipe(Effect.provide(engine()))
    )
  }

  it.live("a step in a race that has not ended is replayed", () =>
    Effect.gen(function* () {
      yield* start(race("a", Effect.tap(Durable.call(counter(), {}), nap())))
      expect(yield* ending).toBe(1)
    }).pipe(Effect.provide(engine()))
  )

  for (const before of [[], ["reserve"]]) {
    it.live(`a step with an undo is refused in a race, before it is sent (after ${before.length} other steps)`, () =>
      Effect.gen(function* () {
        const { shop, write } = shopWith()
        const step = (name: string) => Durable.call(write(name), A, { undo: () => write(`undo ${name}`).call(A) })
        yield* start(Effect.all([Effect.forEach(before, step), race("a", step("charge")), nap()]))
        const exit = yield* Effect.exit(ending)
        expect(Exit.isFailure(exit) && String(exit.cause)).toContain("cannot be inside DurableDeferred.raceAll")
        expect(shop.stepsOf("A")).toEqual(before.flatMap((name) => [name, `undo ${name}`]))
      }).pipe(Effect.provide(engine()))
    )
  }

  it.live("steps with an undo that run side by side, after a race, are made and undone", () =>
    Effect.gen(function* () {
      const { shop, write } = shopWith()
      const step = (name: string) => Durable.call(write(name), A, { undo: () => write(`undo ${name}`).call(A) })
      const steps = Effect.forEach(["a", "b"], step, { concurrency: 2 })
      yield* start(thenFail(Effect.all([race("a", Durable.call(write("ask"), A)), steps, nap()])))
      expect(yield* ending).toBe("business_reject")
      expect(shop.stepsOf("A").toSorted()).toEqual(["a", "ask", "b", "undo a", "undo b"])
    }).pipe(Effect.provide(engine()))
  )

  it.live("what a step saves does not make the workflow replay", () =>
    Effect.gen(function* () {
      const { write } = shopWith()
      let replays = 0
      const charge = Durable.call(write("charge"), A, { undo: () => write("refund").call(A) })
      yield* start(Effect.all([charge, Effect.sync(() => ++replays), awaitSignal]))
      yield* eventually(() => replays > 0)
      yield* Effect.sleep(300)
      expect(replays).toBe(1)
      yield* Effect.andThen(signal, ending)
    }).pipe(Effect.provide(engine()))
  )
})
