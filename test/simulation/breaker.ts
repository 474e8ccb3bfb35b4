/** One seed of the breaker simulation: overlapping calls through the real breaker, step for step against a model. */
import { Cause, Context, Duration, Effect, Exit, Stream } from "effect"
import { Breaker, PermanentError, TransientError } from "effect-triage"
import type { Result } from "./breakerModel.ts"
import { makeModel } from "./breakerModel.ts"
import { checkNothingLeft, simulation } from "./run.ts"

export const circuitTransitions = [
  "closed → open",
  "open → half_open",
  "half_open → closed",
  "half_open → open",
  "open → closed"
]

type Ending = "success" | "transient" | "permanent" | "defect" | "interruption"

const endings: Record<Ending, Effect.Effect<void, TransientError | PermanentError>> = {
  success: Effect.void,
  transient: Effect.fail(new TransientError({ code: "server_error", message: "Down." })),
  permanent: Effect.fail(new PermanentError({ code: "not_found", message: "Missing." })),
  defect: Effect.die("A bug."),
  interruption: Effect.never
}

export const simulateBreaker = simulation((run) => {
  const { dice, simulator } = run
  const settings = { threshold: dice.between(1, 4), cooldown: dice.pick(4, 10, 1000) }
  const failureRate = dice.pick(0.3, 0.6, 0.9)
  run.note?.(JSON.stringify(settings))

  const process = run.spawn()
  const breaker = Effect.runSync(Effect.provide(Breaker.Breaker, Breaker.layer(settings)))
  const fork = Effect.runForkWith(Context.add(process.context, Breaker.Breaker, breaker))
  const expectSame = (what: string, actual: unknown, expected: unknown) => {
    if (actual !== expected) run.violate(`${what} is ${String(actual)}, but the model says ${String(expected)}`)
  }

  const published: Array<string> = []
  const expected: Array<string> = []
  const listener = fork(
    Stream.runForEach(Breaker.transitions, ({ name, from, to, at }) =>
      Effect.sync(() => published.push(`${name}: ${from} → ${to} at ${at}`))
    )
  )
  const circuitOf = (name: string) => ({
    name,
    model: makeModel(settings.threshold, settings.cooldown, (from, to) => {
      run.count(`circuit: ${from} → ${to}`)
      expected.push(`${name}: ${from} → ${to} at ${simulator.now()}`)
    })
  })
  const [busy, quiet] = [circuitOf("busy"), circuitOf("quiet")]

  const call = (id: number, { name, model }: typeof busy) => {
    const ending = dice.chance(failureRate)
      ? "transient"
      : dice.pick("success", "success", "success", "permanent", "defect", "interruption")
    const result: Result = ending === "success" || ending === "transient" ? ending : "other"
    const takes = dice.upTo(settings.cooldown * dice.pick(1, 3))
    const wait = model.begin(id, simulator.now())
    run.note?.(`call ${id} to ${name} should ${wait ? `wait ${wait} ms` : `end in ${ending} after ${takes} ms`}`)

    let ran = false
    const work = Effect.suspend(() => {
      ran = true
      return Effect.delay(endings[ending], takes)
    })
    const ended = () => Effect.sync(() => model.end(id, result, simulator.now()))
    const fiber = fork(Breaker.protect(Effect.onExit(work, ended), name))
    if (ending === "interruption") simulator.after(takes, () => fiber.interruptUnsafe())
    expectSame(`whether call ${id} ran`, ran, wait === undefined)
    if (ran) return

    const exit = fiber.pollUnsafe()
    const error = exit && Exit.isFailure(exit) ? Cause.squash(exit.cause) : undefined
    const refusal = error instanceof TransientError && error.code === "circuit_open" ? error : undefined
    expectSame(`call ${id}'s wait`, refusal && Duration.toMillis(refusal.retryAfter ?? Duration.infinity), wait)
  }

  for (let step = 1; step <= 40; step++) {
    run.pass(dice.upTo(dice.pick(1, settings.cooldown / 2, settings.cooldown)))
    const circuit = dice.chance(0.8) ? busy : quiet
    const { name, model } = circuit
    if (dice.chance(0.02)) {
      run.note?.(`${name} is held open`)
      fork(Breaker.holdOpen(name))
      model.holdOpen(simulator.now())
    } else if (dice.chance(0.05)) {
      run.note?.(`${name} is reset`)
      fork(Breaker.reset(name))
      model.reset()
    } else call(step, circuit)
    const state = fork(Breaker.state(name)).pollUnsafe()
    expectSame(`the state of ${name}`, state && Exit.isSuccess(state) && state.value, model.state(simulator.now()))
  }

  run.pass(settings.cooldown * 3 + 1)
  listener.interruptUnsafe()
  simulator.drain()
  expectSame("the stream of transitions", published.join("; "), expected.join("; "))
  checkNothingLeft(run, "the process", process)
})
