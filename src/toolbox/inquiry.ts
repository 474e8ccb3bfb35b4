/** Says which write a model's call would make, without running anything or touching the store. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { mayHoldSecrets } from "../redaction/secrets.ts"
import { hasOwnCall } from "../tools/invoke.ts"
import type { Intent } from "../writes/transitions.ts"
import type { Catalog } from "./catalog.ts"
import { makeCatalog } from "./catalog.ts"
import { decodeArguments, intentOf } from "./runCall.ts"
import type { Call, Toolbox } from "./types.ts"

/** A call that can change something. */
export interface Forecast {
  /**
   * `"unknown"` is a write that cannot be asked what became of it. Only a user's own toolbox knows it, or a user's own
   * `call` supplies some of its parameters.
   */
  readonly kind: "write" | "idempotent" | "sequence" | "unknown"
  /** Only the kind `"write"` has one. For the others, only running the call tells which records it makes. */
  readonly intent: Intent | undefined
  /** A user's own code comes first, and may turn the call into another write. */
  readonly isWrapped: boolean
  readonly mayHoldSecrets: boolean
}

const UNKNOWN_WRITE: Forecast = { kind: "unknown", intent: undefined, isWrapped: true, mayHoldSecrets: true }

const catalogs = new WeakMap<object, object>()

export const catalogOf = <R>({ tools }: Toolbox<R>): Catalog<R> => {
  const catalog = catalogs.get(tools) ?? makeCatalog(tools)
  catalogs.set(tools, catalog)
  return catalog as Catalog<R>
}

/**
 * The parameters that the tool's `run` would get for this call. There are none if the toolbox would refuse the call.
 */
export const paramsOf = <R>(toolbox: Toolbox<R>, call: Call): Effect.Effect<Option.Option<unknown>> => {
  const entry = catalogOf(toolbox).find(call.name)
  if (entry === undefined) return Effect.succeedNone
  return Effect.option(Effect.map(decodeArguments(entry, call.arguments), ({ params }) => params))
}

export const kindOf = <R>(toolbox: Toolbox<R>, name: string): "read" | "write" | undefined =>
  catalogOf(toolbox).find(name)?.tool.kind ?? toolbox.definitions.find((known) => known.name === name)?.kind

/** Today's name of the tool that keeps its records as `storedAs`. */
export const nameOfStored = <R>(toolbox: Toolbox<R>, storedAs: string): string | undefined => {
  const { find } = catalogOf(toolbox)
  return toolbox.tools.find(({ name, kind }) => kind === "write" && find(name)?.internals.storedAs === storedAs)?.name
}

/** It gives nothing for a read, for an unknown tool, and for arguments that the tool refuses. */
export const forecast = <R>(toolbox: Toolbox<R>, call: Call): Effect.Effect<Forecast | undefined> => {
  if (kindOf(toolbox, call.name) !== "write") return Effect.undefined
  const entry = catalogOf(toolbox).find(call.name)
  if (entry === undefined) return Effect.succeed(UNKNOWN_WRITE)
  const { tool, internals } = entry
  const isWrapped = hasOwnCall(tool)
  const kind = internals.write === undefined ? "sequence" : internals.write.isIdempotent ? "idempotent" : "write"
  const secrets = mayHoldSecrets(tool.success.ast) || mayHoldSecrets(tool.parameters.ast)
  return Effect.matchCauseEffect(intentOf(entry, call.arguments), {
    onSuccess: (intent) =>
      Effect.succeed<Forecast>({
        kind,
        intent: kind === "write" ? intent : undefined,
        isWrapped,
        mayHoldSecrets: secrets
      }),
    // A wrapper with fewer parameters than its tool accepts arguments that do not identify the tool's write.
    onFailure: () =>
      Effect.map(paramsOf(toolbox, call), (params) => (isWrapped && Option.isSome(params) ? UNKNOWN_WRITE : undefined))
  })
}
