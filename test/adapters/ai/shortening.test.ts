import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent } from "effect-triage/ai"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { lookupOf, makeShop, provider, refundOf, resultsIn, services } from "./support.ts"

const shorten = (history: Agent.History, latest: number): Agent.History => {
  const firstReply = history.findIndex(({ role }) => role === "assistant")
  return history.filter((_, at) => at < firstReply || at >= history.length - latest)
}

it.live("a history that the provider finds too long goes on once it is shortened, and repeats no write", () =>
  Effect.gen(function* () {
    const { toolbox, sent } = makeShop()
    const replies = [refundOf("A"), lookupOf("B"), lookupOf("C"), lookupOf("D")].map((call) => ({ calls: [call] }))
    const { url } = yield* startChatMock(
      [...replies, "This request is refused.", { calls: [refundOf("A")] }, "Done."],
      {
        refuse: ({ messages }) => (messages.length > 8 ? "This model's maximum context length is exceeded." : undefined)
      }
    )
    const run = (prompt: string | Agent.History) => Effect.provide(Agent.run({ toolbox, prompt }), provider(url))

    const error = yield* Effect.flip(run("Refund order A."))
    expect(error.code).toBe("invalid_param")
    const outcome = yield* run(shorten(error.partialResult as Agent.History, 3))
    expect(outcome).toMatchObject({ text: "Done." })
    expect([sent, resultsIn(outcome.history).at(-1)]).toMatchObject([["A"], { replayed: true }])
  }).pipe(Effect.provide(services))
)
