/** Seven things that go wrong, and what the model is told of each. */
import { Effect, Stream } from "effect"
import { Breaker, Confirmations, Verdict } from "effect-triage"
import type { Refund } from "../support/bank.ts"
import { GIFT_CARD_ORDER, startNarratedBank, startWeather } from "./services.ts"
import { askerOf, say, scene } from "./timeline.ts"
import { makeToolbox } from "./tools.ts"

export const COOLDOWN = "1 second"

/** Gives the bank's ledger, and every refund that the model asked for. */
export const playScenes = Effect.gen(function* () {
  const weather = yield* startWeather
  const bank = yield* startNarratedBank
  const ask = askerOf(yield* makeToolbox(weather.url, bank.url))
  const asked: Array<Refund> = []
  const askRefund = (refund: Refund, tool = "refund") => Effect.suspend(() => (asked.push(refund), ask(tool, refund)))

  yield* Stream.runForEach(Breaker.transitions, ({ name, from, to }) =>
    say("breaker", `${name}: ${from} → ${to}`)
  ).pipe(Effect.forkScoped({ startImmediately: true }))

  yield* scene("1. Yellow: two failures, then success. The model sees only the success.")
  weather.upcoming.push(503, 502)
  yield* ask("weather", { city: "Oslo" })

  yield* scene("2. Yellow: a 429 is waited out for as long as the service asks.")
  weather.upcoming.push(429)
  yield* ask("weather", { city: "Lima" })

  yield* scene("3. Orange: a bad argument goes back to the model, with what to do about it.")
  yield* ask("weather", { town: "Oslo" })

  yield* scene("4. Yellow: an outage opens the breaker, a cache answers, and one probe closes it.")
  weather.upcoming.push(503, 503, 503, 503, 503)
  for (let call = 0; call < 3; call++) yield* ask("weather", { city: "Oslo" })
  yield* Effect.sleep(COOLDOWN)
  yield* ask("weather", { city: "Oslo" })

  yield* scene("5. Red, verified: a refund's reply is lost, and the model asks twice.")
  yield* askRefund({ orderId: "A-17", cents: 4200 })
  yield* askRefund({ orderId: "A-17", cents: 4200 })

  yield* scene("6. Hidden resend: an SDK pays, resends and reports only a 429. The refund is verified, not retried.")
  yield* askRefund({ orderId: GIFT_CARD_ORDER, cents: 2500 }, "refund_gift_card")

  yield* scene("7. Red, held: the reply is lost and status queries are down, so a person settles it.")
  bank.status.isDown = true
  yield* askRefund({ orderId: "B-52", cents: 990 })
  for (const write of yield* Confirmations.pending()) {
    yield* say("person", `finds ${write.tool} ${write.key} pending`)
    const payment = bank.ledger.find(({ key }) => key === write.idempotencyKey)
    const verdict = payment ? Verdict.applied({ receipt: payment.receipt }) : Verdict.notApplied
    yield* Confirmations.resolve(write, verdict, { by: "on-call", note: "Checked against the bank's statement" })
    yield* say("person", `reads the bank's statement, and settles it as ${payment ? "applied" : "not applied"}`)
  }
  yield* askRefund({ orderId: "B-52", cents: 990 })

  return { ledger: bank.ledger, asked }
})
