/** A toolbox for Vercel's AI SDK. */
import { InvalidToolInputError, jsonSchema } from "ai"
import type { Schema as SdkSchema, Tool as SdkTool, ToolSet } from "ai"
import type * as ManagedRuntime from "effect/ManagedRuntime"
import * as Result from "effect/Result"
import { MAX_LAPS } from "../../toolbox/loopGuard/rules.ts"
import { endsRun, notRun } from "../../toolbox/results/inspect.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import type { Options as SessionOptions } from "../../toolbox/session/run.ts"
import { sessionFactory } from "../../toolbox/session/run.ts"
import type { Definition, Toolbox } from "../../toolbox/Toolbox.ts"
import type * as Tool from "../../tools/Tool.ts"
import type { AsJson } from "./input.ts"
import { makeInputs } from "./input.ts"
import { makeRuns, stoppedAt } from "./runs.ts"

/** The options of `AiSdk.tools`. The limits are those of each run. */
export interface Options extends SessionOptions {}

type InputOf<T extends Tool.Any> = AsJson<T["parameters"]["Type"]> &
  (T extends { readonly occurrence: unknown } ? { readonly occurrence?: number } : unknown)

/** What `AiSdk.tools` gives for a union of tools. Its `execute` takes anything, since the toolbox checks arguments. */
export type Tools<T extends Tool.Any = Tool.Any> = string extends T["name"]
  ? Record<string, SdkTool<unknown, ToolResult>>
  : { [One in T as One["name"]]: WithInput<SdkTool<unknown, ToolResult>, InputOf<One>> }

/** The SDK infers a tool's input from these two members. */
type WithInput<T, Input> = T extends { readonly type: "provider" }
  ? never
  : Omit<T, "inputSchema" | "inputExamples"> & {
      inputSchema: SdkSchema<Input>
      inputExamples?: Array<{ input: Input }>
    }

/** The input schemas that were made here. `repairToolCall` uses them to tell this library's tools from other tools. */
const ours = new WeakSet<object>()

/**
 * The results that were given when their session should stop. `shouldStop` cannot always see the reason in the steps,
 * because the SDK leaves a call that was approved out of them.
 */
const lastResults = new WeakSet<object>()

const NOT_AS_SHOWN = "decoding its input again would change it, so the tool would not get the input that was shown"

const timedOut = (signal: AbortSignal): boolean =>
  signal.reason instanceof Error && signal.reason.name === "TimeoutError"

/**
 * The `tools` of `generateText`, `streamText` or an agent, typed by name. Each run that uses them is a `Session` of its
 * own. A call's `input` is what `run` will get, as JSON; but arguments that the toolbox will refuse are left as they
 * came, so a `toolApproval` rule may find a field missing. A toolbox with a `scoped` tool compiles only with a `scope`.
 *
 * ```ts
 * import { generateText, isStepCount, type LanguageModel } from "ai"
 * import type { ManagedRuntime } from "effect"
 * import type { Breaker, Toolbox } from "effect-triage"
 * import { AiSdk } from "effect-triage/ai-sdk"
 *
 * declare const model: LanguageModel
 * declare const toolbox: Toolbox.Toolbox<Breaker.Breaker>
 * declare const runtime: ManagedRuntime.ManagedRuntime<Breaker.Breaker, never>
 *
 * const tools = AiSdk.tools(toolbox, runtime, { scope: "acme" })
 * await generateText({ model, prompt: "Where is order A-17?", tools, stopWhen: [AiSdk.shouldStop, isStepCount(30)] })
 * ```
 */
export function tools<R, E, T extends Tool.Any = Tool.Any>(
  toolbox: Toolbox<NoInfer<R> | Tool.Scope, T>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options: Options & { readonly scope: string }
): Tools<T>
export function tools<R, E, T extends Tool.Any = Tool.Any>(
  toolbox: Toolbox<NoInfer<R>, T>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options?: Options
): Tools<T>
export function tools<R, E>(
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options: Options = {}
): Tools {
  const runs = makeRuns(sessionFactory("AiSdk.tools", toolbox, runtime, options))

  const toolOf = ({ name, description, parameters }: Definition): SdkTool<unknown, ToolResult> => {
    const inputs = makeInputs(toolbox, runtime, name)
    // The SDK may change a schema in place.
    const inputSchema = jsonSchema<unknown>(structuredClone(parameters), {
      validate: async (sent) => ({ success: true, value: await inputs.fromModel(sent) })
    })
    ours.add(inputSchema)
    return {
      description,
      inputSchema,
      execute: async (input, execution) => {
        const { toolCallId: id, messages, abortSignal: signal } = execution
        const session = runs.sessionOf(messages, id)
        if (inputs.isFromModel(input)) runs.note(input, session)

        const later = inputs.argumentsFor(input, execution).then(Result.fromOption(() => notRun(NOT_AS_SHOWN)))
        const result = await session.execute({ id, name, arguments: input }, { signal, later })

        // An abort must end the run, so it is thrown. After a tool's timeout the run goes on, and the model needs the
        // result.
        if (signal?.aborted && !timedOut(signal) && result.status === "error") throw signal.reason
        runs.note(result, session)
        if (session.shouldStop()) lastResults.add(result)
        return result
      },
      toModelOutput: ({ output }) => ({
        type: output.status === "error" ? "error-json" : "json",
        value: output as never
      })
    }
  }
  return Object.fromEntries(toolbox.definitions.map((definition) => [definition.name, toolOf(definition)]))
}

interface Step {
  readonly toolCalls: ReadonlyArray<{ readonly toolName: string; readonly invalid?: boolean | undefined }>
  readonly toolResults: ReadonlyArray<{ readonly output: unknown }>
}

/**
 * A `stopWhen` condition: true once a write is in doubt or waits for `Approvals`, or a loop is detected. Calls that the
 * SDK refuses itself never reach the loop guard, so six steps in a row with nothing else count as a loop too. Keep a
 * step count beside it, since the guard sees only the toolbox's calls.
 *
 * ```ts
 * import { isStepCount } from "ai"
 * import { AiSdk } from "effect-triage/ai-sdk"
 *
 * const stopWhen = [AiSdk.shouldStop, isStepCount(30)]
 * ```
 */
export const shouldStop = ({ steps }: { readonly steps: ReadonlyArray<Step> }): boolean => {
  const allRefused = ({ toolCalls }: Step) => toolCalls.length > 0 && toolCalls.every((call) => call.invalid)
  if (steps.length > MAX_LAPS && steps.slice(-MAX_LAPS - 1).every(allRefused)) return true
  const results = steps.at(-1)?.toolResults.map(({ output }): object => Object(output)) ?? []
  if (!results.some((result) => endsRun(result) || lastResults.has(result))) return false
  for (const result of results) stoppedAt.add(result)
  return true
}

/**
 * The `repairToolCall` option. It passes two things that the SDK would refuse on to the toolbox: arguments that are not
 * JSON, and a name in the wrong case.
 *
 * It asks no model, and leaves other tools' calls alone. SDK 6 names the option
 * `experimental_repairToolCall`.
 *
 * ```ts
 * import { generateText, type LanguageModel } from "ai"
 * import { AiSdk } from "effect-triage/ai-sdk"
 *
 * declare const model: LanguageModel
 * declare const tools: AiSdk.Tools
 *
 * await generateText({ model, prompt: "Where is order A-17?", tools, repairToolCall: AiSdk.repairToolCall })
 * ```
 */
export const repairToolCall = async <Call extends { readonly toolName: string; readonly input: string }>(options: {
  readonly toolCall: Call
  readonly tools: ToolSet
  readonly error: unknown
}): Promise<Call | null> => {
  const { toolCall, error } = options
  const fold = (name: string) => (InvalidToolInputError.isInstance(error) ? name : name.trim().toLowerCase())
  const [match, ...others] = Object.entries(options.tools).filter(([name]) => fold(name) === fold(toolCall.toolName))
  if (match === undefined || others.length > 0 || !ours.has(match[1].inputSchema)) return null
  return { ...toolCall, toolName: match[0], input: JSON.stringify(toolCall.input) }
}
