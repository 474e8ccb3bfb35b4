/** Where write records are kept. A store only stores; the rules that make a write safe live outside it. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Options from "../../internal/options.ts"
import { makeMemoryStore } from "./memoryStore.ts"
import type { Service } from "./service.ts"

export { WriteRecord } from "../record.ts"
export { chargesCount } from "../spending/ledger.ts"
export type { Cursor, Selection, Service } from "./service.ts"

/** The service that every write needs. */
export class IdempotencyStore extends Context.Service<IdempotencyStore, Service>()("effect-triage/IdempotencyStore") {}

/** Limits of the memory store. */
export interface MemoryOptions {
  /** How long a settled record is remembered. 24 hours by default. */
  readonly retention?: Duration.Input | undefined
  /** At this many records new writes are refused; none is forgotten early. 100,000 by default. */
  readonly capacity?: number | undefined
}

/**
 * `layerMemory` with limits of your own. Once `retention` has passed, the same call is a new write.
 *
 * ```ts
 * import { IdempotencyStore } from "effect-triage"
 *
 * const store = IdempotencyStore.layerMemoryWith({ retention: "7 days", capacity: 500_000 })
 * ```
 */
export const layerMemoryWith = (options: MemoryOptions): Layer.Layer<IdempotencyStore> => {
  const retention = Options.positiveMillis("IdempotencyStore: retention", options.retention ?? "24 hours")
  const capacity = Options.count("IdempotencyStore: capacity", options.capacity ?? 100_000, 1)
  return Layer.effect(
    IdempotencyStore,
    Effect.map(Clock.currentTimeMillis, (now) => makeMemoryStore(retention, capacity, now))
  )
}

/** A store for tests and single processes. It forgets everything, writes in doubt too, when the process ends. */
export const layerMemory: Layer.Layer<IdempotencyStore> = /* @__PURE__ */ layerMemoryWith({})
