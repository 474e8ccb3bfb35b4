/** A runner on the cluster engine is killed, and another takes over with code that has changed. */
import { describe, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Approvals, Confirmations, Reconciler, Tool, Verdict } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import type { Body } from "./flow.ts"
import { A, awaitSignal, ending, firstNote, listedTools, serve, shopWith, signal, start } from "./flow.ts"
import { copyDatabaseTo, eventually, runnerAt } from "./sqlite.ts"

const nextPath = temporaryPaths()

/** Each call runs its effect on a new runner, which is killed when the effect ends. */
const runners = () => {
  let path = nextPath()
  return <A, E, R>(whileAlive: Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      const runner = runnerAt(path)
      const copy = (path = nextPath())
      return Effect.provide(Effect.scoped(Effect.tap(whileAlive, copyDatabaseTo(copy))), runner)
    })
}

const timed = Schema.Struct({ orderId: Schema.String, at: Schema.Finite })

const withCurrency = Schema.Struct({ orderId: Schema.String, currency: Schema.String })

const isListed = eventually(Effect.map(listedTools, ({ length }) => length > 0))

const isAsked = eventually(Effect.map(Approvals.pending(), ({ length }) => length > 0))

const grant = Effect.flatMap(Approvals.pending(), ([first]) => Approvals.grant(first!.approvalId, { by: "finance" }))

const answer = (verdict: Parameters<typeof Confirmations.resolve>[1]) =>
  Effect.flatMap(Confirmations.pending(), ([write]) => Confirmations.resolve(write!, verdict, { by: "on-call" }))

/** An order whose first step has an undo, so that a failure of `middle` would show in the ledger. */
const setUp = (faults?: Parameters<typeof shopWith>[0]) => {
  const { shop, write, options } = shopWith(faults)
  const reserve = Durable.call(write("reserve"), A, { undo: () => write("release").call(A) })
  const order = <R>(middle: Body<R>) => Effect.tap(Effect.andThen(reserve, middle), Durable.call(write("ship"), A))
  let hasStopped = false
  /** Stands still the first time, as a runner does that is about to be killed. */
  const stopOnce = Effect.suspend((): Effect.Effect<void> =>
    hasStopped ? Effect.void : ((hasStopped = true), Effect.never)
  )
  const stopsAfter = <P, A, R>(tool: Tool.Write<string, P, A, R>) => ({
    ...tool,
    call: (params: P) => Effect.tap(tool.call(params), stopOnce)
  })
  const untilStopped = eventually(() => hasStopped)
  return { shop, write, options, order, stopOnce, stopsAfter, untilStopped, onRunner: runners() }
}

const ALL = ["reserve", "charge", "ship"]

const CHARGED = { receipt: "charge-A" }

describe.concurrent("a step is made as first asked", () => {
  it.live("when the runner is killed after the charge, and the replay computes a new time", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, options, order, stopsAfter, untilStopped, onRunner } = setUp()
      const charge = stopsAfter(Tool.write({ ...options("charge"), parameters: timed }))
      yield* onRunner(Effect.andThen(start(order(Durable.call(charge, { ...A, at: 1 }))), untilStopped))
      const result = yield* onRunner(Effect.andThen(serve(order(Durable.call(charge, { ...A, at: 2 }))), ending))
      expect([result, shop.stepsOf("A")]).toEqual([CHARGED, ALL])
    })
  )

  it.live("when the runner is killed after the charge, and a deploy adds a required parameter", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, write, options, order, stopsAfter, untilStopped, onRunner } = setUp()
      yield* onRunner(Effect.andThen(start(order(Durable.call(stopsAfter(write("charge")), A))), untilStopped))
      const charge = Durable.call(Tool.write({ ...options("charge"), parameters: withCurrency }), {
        ...A,
        currency: "EUR"
      })
      expect([yield* onRunner(Effect.andThen(serve(order(charge)), ending)), shop.stepsOf("A")]).toEqual([CHARGED, ALL])
    })
  )

  it.live("when that charge is a second occurrence", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, options, order, stopsAfter, untilStopped, onRunner } = setUp()
      const before = Tool.write({ ...options("charge"), maxOccurrences: 2 })
      const after = Tool.write({ ...options("charge"), maxOccurrences: 2, parameters: withCurrency })
      const twice = Effect.andThen(Durable.call(before, A), Durable.call(stopsAfter(before.occurrence(2)), A))
      yield* onRunner(Effect.andThen(start(order(twice)), untilStopped))
      const inEuros = { ...A, currency: "EUR" }
      const again = Effect.andThen(Durable.call(after, inEuros), Durable.call(after.occurrence(2), inEuros))
      const result = yield* onRunner(Effect.andThen(serve(order(again)), ending))
      expect([result, shop.stepsOf("A")]).toEqual([CHARGED, ["reserve", "charge", "charge", "ship"]])
    })
  )

  for (const kind of ["write", "sequence"] as const) {
    it.live(`when a ${kind} waits for approval, and the replay computes a new time`, ({ expect }) =>
      Effect.gen(function* () {
        const { shop, options, order, onRunner } = setUp()
        const sentAt: Array<number> = []
        const charge = Tool.write({
          ...options("charge"),
          parameters: timed,
          needsApproval: true,
          run: (params, context) => (sentAt.push(params.at), options("charge").run(params, context))
        })
        const pay = Tool.sequence({ ...options("pay"), parameters: timed, run: charge.call })
        const at = (at: number) =>
          order(Durable.call({ write: charge, sequence: pay }[kind] as typeof charge, { ...A, at }))
        yield* onRunner(Effect.all([start(at(1)), isAsked, grant]))
        const result = yield* onRunner(Effect.andThen(serve(at(2)), ending))
        expect([result, sentAt, shop.stepsOf("A")]).toEqual([CHARGED, [1], ALL])
      })
    )
  }

  it.live("when the runner is killed inside a sequence, and the replay computes a new time", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, write, options, order, stopOnce, untilStopped, onRunner } = setUp()
      const charge = Tool.write({ ...options("charge"), parameters: timed })
      const pay = Tool.sequence({
        name: "pay",
        description: "Charge and invoice",
        parameters: timed,
        success: Schema.Finite,
        run: (params) => Effect.as(Effect.all([charge.call(params), stopOnce, write("invoice").call(A)]), params.at)
      })
      yield* onRunner(Effect.andThen(start(order(Durable.call(pay, { ...A, at: 1 }))), untilStopped))
      const result = yield* onRunner(Effect.andThen(serve(order(Durable.call(pay, { ...A, at: 2 }))), ending))
      expect([result, shop.stepsOf("A")]).toEqual([1, ["reserve", "charge", "invoice", "ship"]])
    })
  )

  it.live("and a new call of the same sequence, which the replay reaches first, is not taken for it", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, write, options, onRunner } = setUp()
      const open = Tool.write({ ...options("open account"), needsApproval: true })
      const pay = Tool.sequence({
        ...options("pay"),
        run: (order) => Effect.andThen(open.call({ orderId: "customer" }), write("charge").call(order))
      })
      const payAll = (ids: Array<string>) =>
        Effect.forEach(ids, (orderId) => Durable.call(pay, { orderId }), { concurrency: 2 })
      yield* onRunner(Effect.andThen(start(payAll(["A"])), isAsked))
      const result = yield* onRunner(Effect.all([serve(payAll(["B", "A"])), Effect.sleep(300), grant, ending]))
      expect([result[3], shop.ledger.length]).toEqual([[{ receipt: "charge-B" }, CHARGED], 3])
    })
  )
})

describe.concurrent("a finished step's result that no longer fits", () => {
  const longer = Schema.Struct({ receipt: Schema.String, fee: Schema.Finite })
  const parked = Effect.fnUntraced(function* (kind: "write" | "read") {
    const all = setUp()
    const { options, order, onRunner } = all
    const flow = <S>(success: Schema.Codec<S, unknown>) => {
      const run = () => Effect.succeed(CHARGED as S)
      const charge = { ...options("charge"), success, verify: undefined, run }
      const tool =
        kind === "write"
          ? Tool.write(charge)
          : Tool.read({ name: "charge", description: "", parameters: charge.parameters, success, run })
      return order(Effect.tap(Durable.call(tool as Tool.Write<string, typeof A, S>, A), pause))
    }
    let hasPaused = false
    const pause = Effect.suspend(() => ((hasPaused = true), awaitSignal))
    const [before, after] = [flow(options("charge").success), flow(longer)]
    yield* onRunner(
      Effect.andThen(
        start(before),
        eventually(() => hasPaused)
      )
    )
    const told: Array<string> = []
    const reconciler = Reconciler.layer({
      tools: [],
      interval: 50,
      onNeedsPerson: ({ tool }) => Effect.sync(() => told.push(tool))
    })
    const seen = yield* onRunner(
      Effect.all([
        serve(after),
        signal,
        isListed,
        Layer.build(reconciler),
        eventually(() => told.length > 0),
        firstNote
      ])
    )
    return { ...all, before, after, told, note: seen[5] }
  })

  for (const kind of ["write", "read"] as const) {
    it.live(`parks the workflow, tells a person, and goes on after a rollback (${kind})`, ({ expect }) =>
      Effect.gen(function* () {
        const { shop, before, told, note, onRunner } = yield* parked(kind)
        expect([told, shop.stepsOf("A")]).toEqual([["workflow step charge"], ["reserve"]])
        expect(note).toContain("the stored result of its step charge no longer fits")
        const [, result, listed] = yield* onRunner(Effect.all([serve(before), ending, listedTools]))
        expect([result, listed, shop.stepsOf("A")]).toEqual([CHARGED, [], ["reserve", "ship"]])
      })
    )
  }

  it.live("is replaced by one that a person gives, if that one fits", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, after, onRunner } = yield* parked("write")
      const given = { receipt: "by hand", fee: 2 }
      const answers = Effect.all([
        answer(Verdict.applied(CHARGED)),
        serve(after),
        isListed,
        answer(Verdict.applied(given))
      ])
      expect([yield* onRunner(Effect.andThen(answers, ending)), shop.stepsOf("A")]).toEqual([
        given,
        ["reserve", "ship"]
      ])
    })
  )
})

describe.concurrent("an unsent step's parameters that no longer fit", () => {
  const parked = Effect.gen(function* () {
    const all = setUp()
    const { options, order, stopOnce, untilStopped, onRunner } = all
    const before = order(Durable.call(Tool.write({ ...options("charge"), check: () => stopOnce }), A))
    const charge = Tool.write({ ...options("charge"), parameters: withCurrency })
    const after = order(Durable.call(charge, { ...A, currency: "EUR" }))
    yield* onRunner(Effect.andThen(start(before), untilStopped))
    const [, , note] = yield* onRunner(Effect.all([serve(after), isListed, firstNote, Effect.sleep(300)]))
    return { ...all, before, after, note }
  })

  it.live("park the workflow, are listed for a person, and are sent after a rollback", ({ expect }) =>
    Effect.gen(function* () {
      const { shop, before, note, onRunner } = yield* parked
      expect([note, shop.stepsOf("A")]).toEqual([expect.stringContaining("stored parameters"), ["reserve"]])
      const [, result, listed] = yield* onRunner(Effect.all([serve(before), ending, listedTools]))
      expect([result, listed, shop.stepsOf("A")]).toEqual([CHARGED, [], ALL])
    })
  )

  for (const [what, verdict, result, steps] of [
    ["says that it was not made", Verdict.notApplied, CHARGED, ALL],
    ["makes it by hand", Verdict.applied({ receipt: "by hand" }), { receipt: "by hand" }, ["reserve", "ship"]]
  ] as const) {
    it.live(`are no longer needed once a person ${what}`, ({ expect }) =>
      Effect.gen(function* () {
        const { shop, after, onRunner } = yield* parked
        const [, , ended] = yield* onRunner(Effect.all([answer(verdict), serve(after), ending]))
        expect([ended, shop.stepsOf("A")]).toEqual([result, steps])
      })
    )
  }
})
