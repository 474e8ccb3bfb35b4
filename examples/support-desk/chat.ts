/** The chat endpoint. It streams the answer, and stores the conversation at each checkpoint. */
import { Effect, Stream } from "effect"
import type { LanguageModel } from "effect/ai"
import { HttpRouter, HttpServerRequest, HttpServerResponse } from "effect/http"
import { KeyValueStore } from "effect/persistence"
import { Tool, Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { awaitedKey, Conversation } from "./followUps.ts"
import { lookUp, refund } from "./tools.ts"

const toolbox = Toolbox.make(lookUp, refund)

/** Two runs of one conversation would overwrite each other's checkpoints. */
const answering = new Set<string>()

const lastWords = (outcome: Agent.Outcome): string => {
  if (outcome._tag === "Answered") return "\n"
  if (outcome._tag === "Stopped") return "Sorry, I could not finish that.\n"
  return outcome.writes[0].reason === "approval"
    ? "A colleague has to approve this refund. We will tell you how it ends.\n"
    : "A colleague has to check this refund. Write again in a moment.\n"
}

const answer = Effect.gen(function* () {
  const { conversation } = yield* HttpRouter.schemaPathParams(Conversation)
  const content = yield* (yield* HttpServerRequest.HttpServerRequest).text
  if (content.trim() === "") return HttpServerResponse.text("Send your message as the body.\n", { status: 400 })
  if (answering.has(conversation)) return HttpServerResponse.text("One message at a time.\n", { status: 409 })
  yield* Effect.acquireRelease(
    Effect.sync(() => answering.add(conversation)),
    () => Effect.sync(() => answering.delete(conversation))
  )

  const storage = yield* KeyValueStore.KeyValueStore
  const checkpoint = (history: Agent.History) => storage.set(`history/${conversation}`, JSON.stringify(history))
  const finish = Effect.fnUntraced(function* (outcome: Agent.Outcome) {
    yield* checkpoint(outcome.history)
    const approvalId = outcome._tag === "NeedsConfirmation" ? outcome.writes[0].approvalId : undefined
    if (approvalId !== undefined) yield* storage.set(awaitedKey(conversation), approvalId)
    return lastWords(outcome)
  })
  const stored = yield* storage.get(`history/${conversation}`)
  const earlier: Agent.History = stored ? JSON.parse(stored) : [{ role: "system", content: Agent.systemPrompt }]

  const text = Agent.stream({ toolbox, prompt: [...earlier, { role: "user", content }], checkpoint }).pipe(
    Stream.mapEffect((event) => {
      if (event._tag === "Finished") return finish(event.outcome)
      // Text that has been sent cannot be taken back, so a new attempt starts on a new line.
      return Effect.succeed(event._tag === "TextDelta" ? event.text : event._tag === "ModelRetried" ? "\n" : "")
    }),
    Stream.filter((piece) => piece !== ""),
    Stream.encodeText
  )
  // The body is read after this handler has returned, so it takes the services and the label along.
  type Services = LanguageModel.LanguageModel | Tool.Services<typeof lookUp | typeof refund>
  const context = yield* Tool.withLabels(Effect.context<Services>(), { conversation })
  return HttpServerResponse.stream(Stream.provideContext(text, context), { contentType: "text/plain; charset=utf-8" })
})

export const chat = HttpRouter.add("POST", "/chat/:conversation", answer)
