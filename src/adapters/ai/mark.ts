/** The note that is stored on each reply that has calls. Stored histories hold it, so only add optional fields. */
import * as Prompt from "effect/ai/Prompt"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Forecast } from "../../toolbox/inquiry.ts"
import { forecast } from "../../toolbox/inquiry.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import { currentScope } from "../../tools/call.ts"
import type { Call } from "./outcome.ts"

/** The name of this library's entry in a message's provider options. */
export const MARK = "effect-triage"

const PlannedCall = Schema.Struct({
  callId: Schema.String,
  /** The write that the call makes. Left out if that is known only by running the call, as with a sequence. */
  write: Schema.optionalKey(
    Schema.Struct({
      writeId: Schema.String,
      tool: Schema.String,
      key: Schema.String,
      occurrence: Schema.Int,
      paramsHash: Schema.String
    })
  ),
  /** The call was of a `Tool.idempotent`. */
  idempotent: Schema.optionalKey(Schema.Boolean),
  /** The tool had a user's own `call`, which may have made another write than this one. */
  wrapped: Schema.optionalKey(Schema.Boolean),
  /** The result may hold secrets, so it must not be shown without the tool's schema to hide them. */
  secrets: Schema.optionalKey(Schema.Boolean)
})

/** The first 0.1.0 stored only `scope`. */
const Mark = Schema.Struct({
  scope: Schema.optionalKey(Schema.String),
  /** In epoch milliseconds. No call of the reply began earlier. */
  at: Schema.optionalKey(Schema.Int),
  /** A random id, from which each call of the reply derives the id of its path. */
  id: Schema.optionalKey(Schema.String),
  /** Every call of the reply that could change something. */
  writes: Schema.optionalKey(Schema.Array(PlannedCall))
})

export type PlannedCall = typeof PlannedCall.Type

export type Mark = typeof Mark.Type

const decode = Schema.decodeUnknownOption(Mark)

const decodeScope = Schema.decodeUnknownOption(Schema.Struct({ scope: Schema.String }))

/** If a mark is damaged, its writes are ignored. Its scope is still read, so that no other scope can resume it. */
export const markOf = ({ options }: Prompt.Message): Mark =>
  Option.getOrElse(
    Option.orElse(decode(options[MARK]), () => decodeScope(options[MARK])),
    () => ({})
  )

const plannedCall = (callId: string, { kind, intent, isWrapped, mayHoldSecrets }: Forecast): PlannedCall => ({
  callId,
  ...(intent && {
    write: {
      writeId: intent.writeId,
      tool: intent.tool,
      key: intent.key,
      occurrence: intent.occurrence,
      paramsHash: intent.paramsHash
    }
  }),
  ...(kind === "idempotent" && { idempotent: true }),
  ...(isWrapped && { wrapped: true }),
  ...(mayHoldSecrets && { secrets: true })
})

/** The message with a mark for the calls that are about to run. */
export const withMark = Effect.fnUntraced(function* <R>(
  toolbox: Toolbox<R>,
  message: Prompt.AssistantMessage,
  calls: ReadonlyArray<Call>
): Effect.fn.Return<Prompt.AssistantMessage> {
  const writes: Array<PlannedCall> = []
  for (const call of calls) {
    const found = yield* forecast(toolbox, call)
    if (found) writes.push(plannedCall(call.id, found))
  }
  const at = Math.floor(yield* Clock.currentTimeMillis)
  const mark = { scope: yield* currentScope, at, id: crypto.randomUUID(), writes } satisfies Mark
  return Prompt.assistantMessage({ content: message.content, options: { [MARK]: mark } })
})
