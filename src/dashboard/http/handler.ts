import type * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { Page } from "../ui/layout.ts"
import type { Visit } from "../visit.ts"

export type Reply = Page | { readonly redirect: string } | { readonly filename: string; readonly csv: string }

export type Answer = Effect.Effect<Reply, Classified, IdempotencyStore>

/** What a route does, once the guards have let its request through. `writeId` and `form` are empty if it has none. */
export type Handler = (visit: Visit, writeId: string, form: URLSearchParams) => Answer
