/** Says which write a model's call would make, without running anything or touching the store. */
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import { mayHoldSecrets } from "../redaction/secrets.ts"
import { hasOwnCall } from "../tools/invoke.ts"
import type { Intent } from "../writes/transitions.ts"
import type { Catalog } from "./catalog.ts"
import { makeCatalog } from "./catalog.ts"
import { decodeArguments, intentOf } from "./runCall.ts"
import type { Call, Toolbox } from "./types.ts"

/** A call that can change something. */
export interface Forecast {
  /** Missing when only running the call can tell, as with a sequence. */
  readonly intent: Intent | undefined
  /** A user's own code comes first, and may turn the call into another write. */
  readonly isWrapped: boolean
  readonly mayHoldSecrets: boolean
  /** False for a write that only a user's own toolbox knows, which might send it when asked about it. */
  readonly takesInquiries: boolean
  /** False for a write that would be sent without a look at its approval requests. */
  readonly heedsApprovals: boolean
}

const UNKNOWN_WRITE: Forecast = {
  intent: undefined,
  isWrapped: true,
  mayHoldSecrets: true,
  takesInquiries: false,
  heedsApprovals: true
}

const catalogs = new WeakMap<object, object>()

export const catalogOf = <R>({ tools }: Toolbox<R>): Catalog<R> => {
  const catalog = catalogs.get(tools) ?? makeCatalog(tools)
  catalogs.set(tools, catalog)
  return catalog as Catalog<R>
}

/** The parameters that the tool's `run` would get for this call; nothing, if the toolbox would refuse it. */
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

/** Nothing for a read, for an unknown tool, and for arguments that the tool refuses. */
export const forecast = <R>(toolbox: Toolbox<R>, call: Call): Effect.Effect<Forecast | undefined> => {
  if (kindOf(toolbox, call.name) !== "write") return Effect.undefined
  const entry = catalogOf(toolbox).find(call.name)
  if (entry === undefined) {
    return Effect.succeed(UNKNOWN_WRITE)
  }
  const { tool, internals } = entry
  const known = {
    isWrapped: hasOwnCall(tool),
    mayHoldSecrets: mayHoldSecrets(tool.success.ast) || mayHoldSecrets(tool.parameters.ast),
    takesInquiries: true,
    heedsApprovals: internals.write === undefined || internals.write.needsApproval !== undefined
  }
  return Effect.matchCause(intentOf(entry, call.arguments), {
    onFailure: () => undefined,
    onSuccess: (intent) => ({ ...known, intent })
  })
}
