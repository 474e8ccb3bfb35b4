/**
 * A call's `input`, which the SDK shows to approval rules and people and keeps in its history. It is the parameters
 * that `run` will get, and a call runs only with arguments that give those parameters.
 */
import type { ModelMessage } from "ai"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as ManagedRuntime from "effect/ManagedRuntime"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { canonical } from "../../internal/canonical.ts"
import { asObject, asSent } from "../../toolbox/arguments/callArguments.ts"
import { catalogOf } from "../../toolbox/inquiry.ts"
import { decodeArguments } from "../../toolbox/runCall.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import { partsOf } from "./runs.ts"

/** Parameters as JSON. A `Date` or a `bigint` is text, and a value with its own `toJSON` is `unknown`. */
export type AsJson<P> = P extends string | number | boolean | null | undefined
  ? P
  : P extends Date | bigint
    ? string
    : P extends Redacted.Redacted<infer Secret>
      ? AsJson<Secret>
      : P extends ReadonlyArray<unknown>
        ? { [K in keyof P]: AsJson<P[K]> }
        : P extends Iterable<unknown> | { readonly toJSON: unknown }
          ? unknown
          : P extends object
            ? { [K in keyof P as P[K] extends (...args: never) => unknown ? never : K]: AsJson<P[K]> }
            : unknown

function keepContent(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key]
  // The model wrote this secret, so the history has it anyway. An approved call may be run from that history.
  const content = Redacted.isRedacted(original) ? Redacted.value(original) : value
  if (typeof content === "bigint") return String(content)
  return content instanceof Map || content instanceof Set ? [...content] : content
}

/** For an approved call, gives the arguments that the model sent. SDK 7.1 keeps them in the request for approval. */
const approvalIn = (messages: ReadonlyArray<ModelMessage>, callId: string): { readonly sent: unknown } | undefined => {
  const answered = partsOf(messages.at(-1)).flatMap((part) =>
    part.type === "tool-approval-response" ? [part.approvalId] : []
  )
  if (answered.length === 0) return undefined
  const request = messages
    .flatMap(partsOf)
    .findLast((p) => p.type === "tool-approval-request" && p.toolCallId === callId && answered.includes(p.approvalId))
  return request && { sent: Reflect.get(request, "inputSchemaInput") }
}

/** Arguments that are nested too deeply to compare count as different. */
const isSame = (a: unknown, b: unknown): boolean =>
  a === b || Result.getOrUndefined(Result.try(() => canonical(a) === canonical(b))) === true

export interface Execution {
  readonly toolCallId: string
  readonly messages: ReadonlyArray<ModelMessage>
  readonly abortSignal?: AbortSignal | undefined
}

export interface Inputs {
  /** Arguments that are not valid are passed on, so that the toolbox can tell the model why. */
  readonly fromModel: (sent: unknown) => Promise<object>
  readonly isFromModel: (input: unknown) => input is object
  /** The arguments to give the toolbox, or `None` if `run` would not get what `input` shows. It never rejects. */
  readonly argumentsFor: (input: unknown, execution: Execution) => Promise<Option.Option<unknown>>
}

export const makeInputs = <R, E>(
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  name: string
): Inputs => {
  const sentFor = new WeakMap<object, { readonly sent: unknown; readonly isValid: boolean }>()
  let hasChangedAny = false

  const paramsOf = async (sent: unknown, signal?: AbortSignal): Promise<object | undefined> => {
    const decoded = Effect.gen(function* () {
      const entry = catalogOf(toolbox).find(name)
      if (entry === undefined) return undefined
      const { params, occurrence = 1 } = yield* decodeArguments(entry, asSent(sent))
      const json: unknown = JSON.parse(JSON.stringify(params, keepContent) ?? "null")
      return Predicate.isObject(json) ? { ...json, ...(occurrence > 1 && { occurrence }) } : undefined
    })
    const exit = await runtime.runPromiseExit(decoded, { signal })
    return Exit.isSuccess(exit) ? exit.value : undefined
  }

  return {
    isFromModel: (input): input is object => Predicate.isObject(input) && sentFor.has(input),
    fromModel: async (sent) => {
      const params = await paramsOf(sent)
      const input = params ?? asObject(sent)
      hasChangedAny ||= params !== undefined && !isSame(params, sent)
      sentFor.set(input, { sent, isValid: params !== undefined })
      return input
    },
    argumentsFor: async (input, { messages, toolCallId, abortSignal }) => {
      const fresh = Predicate.isObject(input) ? sentFor.get(input) : undefined
      if (fresh?.isValid && isSame(fresh.sent, input)) return Option.some(input)
      const known = fresh ?? approvalIn(messages, toolCallId)
      // Code that calls `execute` directly gives raw arguments. A wrapper that copies `input` may give decoded ones.
      if (known === undefined && !(hasChangedAny && messages.length > 0)) return Option.some(asSent(input))
      // Decoding `input` would apply a schema's transforms a second time, so what the model sent comes first.
      if (known?.sent !== undefined && isSame(await paramsOf(known.sent, abortSignal), input)) {
        return Option.some(asSent(known.sent))
      }
      const params = await paramsOf(input, abortSignal)
      return params === undefined || isSame(params, input) ? Option.some(asSent(input)) : Option.none()
    }
  }
}
