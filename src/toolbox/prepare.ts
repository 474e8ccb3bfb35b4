/** Reads a model's call: finds its tool, and gives the ways to count it, refuse it and answer it. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { ToolError } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { canonical, digest } from "../internal/canonical.ts"
import { safeText } from "../redaction/text.ts"
import { makeObserver } from "../telemetry/calls.ts"
import { hasOwnCall } from "../tools/invoke.ts"
import type { Intent } from "../writes/transitions.ts"
import { parseArguments } from "./arguments/parse.ts"
import type { Catalog } from "./catalog.ts"
import type { GuardedCall } from "./loopGuard/guard.ts"
import { fromError } from "./results/ToolResult.ts"
import { intentOf, runCall } from "./runCall.ts"
import type { Answer, Turn } from "./turn.ts"
import type { Call } from "./types.ts"

export interface Prepared<R> {
  readonly isWrite: boolean
  /** Whether a user has put their own `call` around the tool. */
  readonly isWrapped: boolean
  /** Which write the call would make, if that can be told without running it. */
  readonly intent: Effect.Effect<Intent | undefined>
  /** The call's fingerprint. It is worked out only when it is needed. */
  readonly identify: () => GuardedCall
  readonly answer: (turn: Turn) => Effect.Effect<Answer, never, R>
  /** Answers with this error, and runs nothing. */
  readonly refuse: (error: ToolError) => Effect.Effect<Answer>
}

const NAME_LIMIT = 128

/** For arguments that do not parse, the fingerprint uses only this many characters of the text. */
const UNPARSED_PREFIX = 65_536

const observeUnknown = makeObserver("_unknown", undefined)

const textOf = (value: unknown): string => (typeof value === "string" ? value : "")

/**
 * The fingerprint leaves out `occurrence`, because a model that counts upward is still making the same call. The
 * arguments may be inside an envelope.
 */
const withoutOccurrence = (json: unknown): unknown => {
  if (!Predicate.isObject(json)) return json
  const { occurrence, ...rest } = json
  const [only, ...others] = Object.entries(rest)
  return occurrence === undefined && only && others.length === 0 ? { [only[0]]: withoutOccurrence(only[1]) } : rest
}

const unknownTool = <R>({ definitions }: Catalog<R>, name: string) => {
  const named = name.length > NAME_LIMIT ? "with so long a name" : `named ${JSON.stringify(safeText(name))}`
  const names = definitions.map((definition) => definition.name).join(", ")
  const existing = definitions.length === 0 ? "There are no tools." : `The tools are: ${names}.`
  return permanent({ code: "unknown_tool", message: `There is no tool ${named}. ${existing}` })
}

/** Arguments are parsed when they are needed and not kept, so a turn's calls are never all in memory at once. */
export const prepare = <R>(catalog: Catalog<R>, given: Call): Prepared<R> => {
  // In JavaScript, a call can be any value at all, null included.
  const call = Result.getOrElse(
    Result.try(() => ({ id: given.id, name: given.name, arguments: given.arguments })),
    (): Partial<Call> => ({})
  )
  const id = textOf(call.id) || undefined
  const name = textOf(call.name)
  const entry = catalog.find(name)

  const identify = (): GuardedCall => {
    const args = Result.match(parseArguments(call.arguments), {
      onSuccess: (json) => canonical(entry?.takesOccurrence ? withoutOccurrence(json) : json),
      onFailure: (why) => why + textOf(call.arguments).slice(0, UNPARSED_PREFIX)
    })
    const fingerprint = digest(JSON.stringify([entry?.tool.name ?? name.slice(0, NAME_LIMIT), args]))
    return { fingerprint, polling: entry?.tool.polling ?? false }
  }
  const observe = entry?.internals.observe ?? observeUnknown
  const refuse = (error: ToolError) =>
    Effect.as(Effect.ignore(observe(Effect.fail(error), { id })), { id, result: fromError(error), writes: [] })
  return {
    isWrite: entry?.tool.kind === "write",
    isWrapped: entry !== undefined && hasOwnCall(entry.tool),
    intent: Effect.suspend(() =>
      entry ? Effect.catchCause(intentOf(entry, call.arguments), () => Effect.undefined) : Effect.undefined
    ),
    identify,
    refuse,
    answer: (turn) => (entry ? runCall(entry, id, call.arguments, turn) : refuse(unknownTool(catalog, name)))
  }
}
