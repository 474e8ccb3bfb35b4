/**
 * Stored data that no longer fits the code, usually because a deploy has changed a schema. A failure would start the
 * undos of a healthy workflow. So the workflow parks and asks a person, and goes on once the code fits again or the person has answered.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import type { Classified } from "../../errors/colours.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { readStored } from "../../writes/definition.ts"
import { isIn } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Attempt, Done } from "./attempts.ts"
import { held, nothingMade } from "./attempts.ts"
import { holdBriefly, holdUntilChanged } from "./hold.ts"
import type { Engine } from "./memos.ts"
import type { Parking } from "./park.ts"
import { likeAnActivity, park } from "./park.ts"
import type { About, Question } from "./questions.ts"
import { logForPerson, questionAbout } from "./questions.ts"

const MEND = "Mend the schema or roll the deploy back, and the workflow goes on by itself."

/** The result that a person gave as their answer, as JSON text. */
const resultGiven = (answer: WriteRecord | undefined): string | undefined =>
  isIn(answer, "Applied") && answer.state.result !== null ? (answer.state.result ?? "null") : undefined

/** Asks a person about an unsent step whose stored parameters do not fit, or gives the answer if there is one. */
export const askAboutParams = Effect.fnUntraced(function* (
  step: About,
  question: Question
): Effect.fn.Return<Attempt | "as computed", Classified> {
  const answer = yield* question.read
  if (isIn(answer, "NotApplied")) return "as computed"
  const result = resultGiven(answer)
  if (result !== undefined) return { ...nothingMade, result }
  const text =
    `A workflow is parked, because the stored parameters of its step ${step.tool.name} no longer fit the tool. ${MEND} ` +
    "Or mark this not applied to make the step with the parameters that the code gives now, or applied if you made it."
  yield* logForPerson(step, text)
  return { ...held(holdUntilChanged(yield* question.ask(text))), misfit: true }
})

/** Gives a finished step's result. If it does not fit the tool's `success`, this waits for one that does. */
export const resultOf = Effect.fnUntraced(function* <A>(
  step: About & { readonly tool: { readonly success: Schema.ConstraintCodec<A, unknown> } },
  { result = "null" }: Done,
  { wasReplayed, ...parking }: Parking & { readonly wasReplayed: boolean }
): Effect.fn.Return<A, never, Engine> {
  const codec = jsonCodec(step.tool.success)
  const stored = yield* readStored(codec, result)
  const question = questionAbout(step, "result")
  if (Exit.isSuccess(stored)) {
    // An earlier replay may have asked, under code that has been mended since.
    if (wasReplayed) yield* likeAnActivity(question.close)
    return stored.value
  }

  const text =
    `A workflow is parked, because the stored result of its step ${step.tool.name} no longer fits the tool. ` +
    `The step was made, and nothing has been undone. ${MEND} Or mark this applied, with a result that fits.`
  const lookForAnswer = Effect.gen(function* () {
    const given = resultGiven(yield* question.read)
    const answer = given === undefined ? undefined : yield* readStored(codec, given)
    if (answer && Exit.isSuccess(answer)) return { value: answer.value }
    return { hold: holdUntilChanged(yield* question.ask(text)) }
  })
  for (let waits = 0; ; waits++) {
    const later = () => Effect.map(holdBriefly(waits), (hold) => ({ hold }))
    const found = yield* likeAnActivity(Effect.catch(lookForAnswer, later))
    if ("value" in found) return found.value
    if (waits === 0) yield* logForPerson(step, text)
    yield* park(`${step.name}/misfit`, [found.hold], parking)
  }
})
