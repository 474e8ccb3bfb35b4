/** Puts a toolbox behind Effect AI's own Toolkit machinery. */
import * as Prompt from "effect/ai/Prompt"
import type * as AiTool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { paramsOf } from "../../toolbox/inquiry.ts"
import { jsonCodec } from "../../tools/codec.ts"
import type * as Tool from "../../tools/Tool.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import type { ToolboxTool } from "./declare.ts"
import { declare } from "./declare.ts"
import { CurrentCall } from "./handlers.ts"
import { executeInTurn, withTurns } from "./sharedTurn.ts"

/** The rule sees exactly what `run` will get. Otherwise arguments that need repair would slip past it. */
const approvalOf = <R>(toolbox: Toolbox<R>, name: string, needsApproval: AiTool.Any["needsApproval"]) => {
  if (typeof needsApproval !== "function") return needsApproval ?? false
  const check: AiTool.NeedsApprovalFunction<AiTool.Any["parametersSchema"]> = (raw, context) =>
    Effect.flatMap(paramsOf(toolbox, { name, arguments: raw }), (params) => {
      // The toolbox will refuse these, so there is nothing to approve.
      if (Option.isNone(params)) return Effect.succeed(false)
      const needed = needsApproval(params.value, context)
      // Effect AI treats a rule that fails as "no approval needed", so a failure is turned into "needed".
      return Effect.isEffect(needed) ? Effect.orElseSucceed(needed, () => true) : Effect.succeed(needed)
    })
  return check
}

const handlerOf = <R>(toolbox: Toolbox<R>, tool: Tool.Any<R>, toModelOutput: AiTool.Any["toModelOutput"]) => {
  const { decode } = jsonCodec(tool.success)
  return Effect.fnUntraced(function* (params: unknown, call: Toolkit.HandlerContext<ToolboxTool>) {
    let shown: ReadonlyArray<Prompt.ToolModelOutputPart> | undefined
    const answer = yield* Effect.provideService(
      executeInTurn(toolbox, tool.kind, { id: call.toolCallId, name: tool.name, arguments: params }),
      CurrentCall,
      {
        toolCallId: call.toolCallId,
        preliminary: () => Effect.void,
        modelOutput: (parts) => Effect.sync(() => void (shown = parts))
      }
    )
    if (answer.status === "error") return yield* Effect.fail(answer)

    // A tool that chooses what the model sees may be hiding the rest, so its choice takes the place of `result`.
    const { result, ...status } = answer
    if (toModelOutput)
      shown ??= Option.match(yield* Effect.option(decode(result)), { onNone: () => [], onSome: toModelOutput })
    if (shown) yield* call.modelOutput([Prompt.textPart({ text: JSON.stringify(status) }), ...shown])
    return answer
  })
}

/**
 * `originals` are the tools that the toolbox was made from, if any. One that is not in the toolbox is kept as it is.
 */
export const serve = <R>(
  toolbox: Toolbox<R>,
  originals: Record<string, AiTool.Any>
): Effect.Effect<Toolkit.WithHandler<Record<string, ToolboxTool>>, never, R> => {
  const originalOf = new Map(Object.entries(originals))
  const entries = toolbox.tools.flatMap((tool) => {
    const definition = toolbox.definitions.find(({ name }) => name === tool.name)
    if (definition === undefined) return []
    const original = originalOf.get(tool.name)
    const declared = declare(definition, original?.annotations)
    return {
      tool: declared.setNeedsApproval(approvalOf(toolbox, tool.name, original?.needsApproval)),
      handler: handlerOf(toolbox, tool, original?.toModelOutput)
    }
  })
  // Later tools replace earlier ones of the same name.
  const kit = Toolkit.make(...([...originalOf.values(), ...entries.map(({ tool }) => tool)] as Array<ToolboxTool>))
  // The handlers get `R` because a Toolkit gives them the context in which it was built, as well as that of each call.
  const handlers = Object.fromEntries(entries.map(({ tool, handler }) => [tool.name, handler]))
  return Effect.flatMap(kit.toHandlers(handlers as Toolkit.HandlersFrom<typeof kit.tools>), (context) =>
    Effect.map(Effect.provideContext(kit, context), withTurns)
  )
}
