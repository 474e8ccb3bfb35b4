/** Makes one of this library's tools from an Effect AI tool and the handler that its Layer provides. */
import * as AiTool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Classify from "../../errors/Classify.ts"
import type { Classified } from "../../errors/colours.ts"
import { isClassified } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import * as Check from "../../internal/options.ts"
import type { KindPolicy } from "../../tools/byPolicy.ts"
import { defineByPolicy } from "../../tools/byPolicy.ts"
import type * as Tool from "../../tools/Tool.ts"
import * as Toolbox from "../../toolbox/Toolbox.ts"

/**
 * What one tool of a Toolkit is, with the options of `Tool.read` or `Tool.write`. There is no default kind, since a
 * write that is taken for a read gets retried.
 */
export type Policy<T extends AiTool.Any, R = unknown> = KindPolicy<AiTool.Parameters<T>, AiTool.Success<T>, R> & {
  /** Gives one of the tool's declared failures its colour. `undefined` leaves it to `Classify.error`. */
  readonly classify?: ((failure: AiTool.Failure<T>) => Classified | undefined) | undefined
}

/** What a handler is told of its call. */
export const CurrentCall: Context.Reference<Toolkit.HandlerContext<AiTool.Any>> = Context.Reference<
  Toolkit.HandlerContext<AiTool.Any>
>("effect-triage/HandlerContext", {
  defaultValue: () => ({ preliminary: () => Effect.void, modelOutput: () => Effect.void })
})

const hasHandler = (tool: AiTool.Any): boolean =>
  AiTool.isProviderDefined(tool) ? tool.requiresHandler : tool.execution !== "client"

const recognise = (thrown: unknown): Classified | undefined => {
  const error = Classify.error(thrown)
  return isClassified(thrown) || error.code !== "internal_error" ? error : undefined
}

/** A failure that nothing recognises becomes a defect. Like any bug, it is logged in full and hidden from the model. */
const classifier = (tool: AiTool.Any, policy: Policy<AiTool.Any> | undefined) => {
  const isDeclared = Schema.is(tool.failureSchema)
  const colourOf = (failure: unknown): Classified | undefined => {
    if (!isDeclared(failure)) return recognise(failure)
    const known = policy?.classify?.(failure) ?? recognise(failure)
    if (known !== undefined || tool.failureMode !== "return") return known
    // The tool's author meant the model to read this failure. Without `classify`, a write may still have happened.
    const message = `${tool.name} failed. What it reported is in partial_result.`
    const encode = Schema.encodeUnknownSync(Schema.toCodecJson(tool.failureSchema as Schema.Codec<unknown, unknown>))
    return permanent({ code: "business_reject", applied: "maybe", message, partialResult: encode(failure) })
  }
  return (reason: Cause.Reason<unknown>): Cause.Reason<Classified> => {
    if (Cause.isInterruptReason(reason)) return reason
    const thrown = Cause.isFailReason(reason) ? reason.error : reason.defect
    const error = Cause.isFailReason(reason) ? colourOf(thrown) : recognise(thrown)
    return error ? Cause.makeFailReason(error) : Cause.makeDieReason(thrown)
  }
}

const adopt = (owner: string, tool: AiTool.Any, policy: Policy<AiTool.Any> | undefined): Tool.Any => {
  const Handler = Context.Service<AiTool.Handler<string>>(tool.id)
  const classify = classifier(tool, policy)
  const given = {
    name: tool.name,
    description: AiTool.getDescription(tool) ?? "",
    // The services that these schemas need are among the toolbox's.
    parameters: tool.parametersSchema as Schema.Codec<unknown, unknown>,
    success: tool.successSchema as Schema.Codec<unknown, unknown>,
    run: (params: unknown) =>
      Effect.gen(function* () {
        const { handler, context } = yield* Handler
        const call = yield* CurrentCall
        return yield* Effect.updateContext(handler(params, call), (own: Context.Context<never>) =>
          Context.merge(context, own)
        )
      }).pipe(Effect.catchCause((cause) => Effect.failCause(Cause.fromReasons(cause.reasons.map(classify)))))
  }
  return defineByPolicy(owner, policy, given)
}

/** It throws if a policy is missing or not valid. `owner` starts that error's message. */
export const adoptAll = (
  owner: string,
  tools: Record<string, AiTool.Any>,
  policies: Record<string, Policy<AiTool.Any>>
): Toolbox.Toolbox<unknown> => {
  const handled = Object.values(tools).filter(hasHandler)
  const stray = Object.keys(policies).find((name) => !handled.some((tool) => tool.name === name))
  if (stray !== undefined) Check.reject(`${owner}: each policy's name`, "that of a tool with a handler", stray)
  const builtIn = handled.find(AiTool.isProviderDefined)
  if (builtIn) Check.reject(`${owner}: each tool with a handler`, "your own, and not a provider's", builtIn.name)

  const made = Toolbox.make(...handled.map((tool) => adopt(owner, tool, policies[tool.name])))
  const definitions = made.definitions.map((definition) => {
    const tool = tools[definition.name]
    if (!AiTool.isDynamic(tool) || !tool.jsonSchema) return definition
    const { occurrence } = Object(definition.parameters.properties)
    const added = occurrence && { properties: { ...Object(tool.jsonSchema.properties), occurrence } }
    return { ...definition, parameters: { ...tool.jsonSchema, ...added } }
  })
  return { ...made, definitions }
}
