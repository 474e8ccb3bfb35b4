/** The entry points for Effect's own language models. */
import { Effect, Stream } from "effect"
import { LanguageModel } from "effect/ai"
import { Tool } from "effect-triage"
import { Agent, EffectAi } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import type { Needs } from "../kinds.ts"
import { toTheEnd } from "../time.ts"
import type { Answer, App, Call, Entry, Services } from "./entry.ts"
import { cannotResume, codeOf, hasNoSteps, SCOPE } from "./entry.ts"

/** A model that makes the calls in its first reply, and answers in its second. */
export const modelThatCalls = (calls: ReadonlyArray<Call>) =>
  ScriptedModel.layer(({ results }) => (results.length === 0 ? { calls } : "Done."))

export const heardIn = (history: Agent.History): ReadonlyArray<string> =>
  history
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) => (part.type === "tool-result" ? [codeOf(part.result)] : []))

type Run = (
  options: Agent.Options<Needs, never>
) => Effect.Effect<Agent.Outcome, unknown, Needs | LanguageModel.LanguageModel>

const runFrom = (
  run: Run,
  app: App,
  calls: ReadonlyArray<Call>,
  prompt: string | Agent.History
): Effect.Effect<Answer, never, Services> =>
  Effect.suspend(() => run({ toolbox: app.toolbox, prompt })).pipe(
    Effect.provide(modelThatCalls(calls)),
    Tool.withScope(SCOPE),
    Effect.orDie,
    toTheEnd,
    Effect.map(({ _tag, history }) => {
      const stops = _tag === "NeedsConfirmation"
      const stored: Agent.History = JSON.parse(JSON.stringify(history))
      return { heard: heardIn(history), stops, resume: stops ? runFrom(run, app, calls, stored) : undefined }
    })
  )

const streamed: Run = (options) =>
  Effect.flatMap(Stream.runCollect(Agent.stream(options)), (events) => {
    const last = events.at(-1)
    return last?._tag === "Finished" ? Effect.succeed(last.outcome) : Effect.die("The stream did not finish.")
  })

export const agents: ReadonlyArray<Entry> = [
  { name: "Agent.run", lacks: hasNoSteps, ask: (app, calls) => runFrom(Agent.run, app, calls, "Go.") },
  { name: "Agent.stream", lacks: hasNoSteps, ask: (app, calls) => runFrom(streamed, app, calls, "Go.") },
  {
    name: "EffectAi",
    lacks: cannotResume,
    ask: ({ toolbox }, calls) =>
      LanguageModel.generateText({ prompt: "Go.", toolkit: EffectAi.toolkit(toolbox) }).pipe(
        Effect.provide(modelThatCalls(calls)),
        Tool.withScope(SCOPE),
        Effect.orDie,
        toTheEnd,
        Effect.map((response) => {
          const resultOf = (id: string) => response.toolResults.find((part) => part.id === id)?.result
          const heard = response.toolCalls.map(({ id }) => codeOf(resultOf(id)))
          return { heard, stops: EffectAi.shouldStop(response) }
        })
      )
  }
]
