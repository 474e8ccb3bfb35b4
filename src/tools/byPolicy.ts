/** Makes a tool from someone else's, such as one of a Toolkit or of an MCP server, and the user's policy for it. */
import type * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import * as Check from "../internal/options.ts"
import type { Approvals } from "../writes/approvals/service.ts"
import type { WhenOver } from "../writes/spending/limit.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { NeedsToolWithScope as Scope } from "./call.ts"
import { idempotent } from "./idempotent.ts"
import type { ApprovalRuling, IdempotentSpec, ReadSpec, WriteSpec } from "./options.ts"
import { read } from "./read.ts"
import type { ToolSchema } from "./schemas.ts"
import type { Any } from "./types.ts"
import { write } from "./write.ts"

/** The options that come from the other tool, and not from the policy. */
interface Given<P, A> {
  readonly name: string
  readonly description: string
  readonly parameters: ToolSchema<P>
  readonly success: ToolSchema<A>
  readonly run: (params: P) => Effect.Effect<A, Classified, unknown>
}

type Own<Spec> = Omit<Spec, keyof Given<unknown, unknown>>

/** A kind, with that kind's options. There is no default kind, since a write that is taken for a read gets retried. */
export type KindPolicy<P, A, R> =
  | ({ readonly kind: "read" } & Own<ReadSpec<string, P, A, R, R, boolean>>)
  | ({ readonly kind: "idempotent" } & Own<IdempotentSpec<string, P, A, R, R, boolean, ApprovalRuling, WhenOver>>)
  | ({ readonly kind: "write" } & Own<WriteSpec<string, P, A, R, R, R, boolean, ApprovalRuling, number, WhenOver>>)

type NeedsOf<T> = T extends Effect.Effect<unknown, unknown, infer R> ? R : never

type ServicesOf<F> = F extends (...args: never) => infer Result ? NeedsOf<Result> : never

type AskingNeeds<Limit> = Limit extends { readonly whenOver?: infer Over }
  ? "ask" extends Over
    ? Approvals
    : never
  : never

type LimitNeeds<Limits> = Limits extends ReadonlyArray<infer Limit> ? AskingNeeds<Limit> : never

/** What a record of policies needs beside a breaker: a store if it has a write, and what its functions use. */
export type PolicyServices<P> = {
  [Name in keyof P]:
    | (P[Name] extends { readonly kind: "read" } ? never : IdempotencyStore)
    | (P[Name] extends { readonly scoped: true } ? Scope : never)
    | (P[Name][keyof P[Name] & "needsApproval"] extends false | undefined ? never : Approvals)
    | LimitNeeds<P[Name][keyof P[Name] & "spendingLimits"]>
    | ServicesOf<P[Name][keyof P[Name] & ("verify" | "fallback" | "check" | "needsApproval")]>
}[keyof P]

/** It throws if the policy is missing or makes no sense. `owner` goes before that error's message. */
export const defineByPolicy = <P, A>(
  owner: string,
  policy: KindPolicy<P, A, unknown> | undefined,
  given: Given<P, A>
): Any => {
  const option = `${owner}: the kind of ${given.name}`
  switch (policy?.kind) {
    case "read":
      if ("key" in policy) Check.reject(option, '"write", since it has a key', policy.kind)
      return read({ ...policy, ...given })
    case "idempotent":
      return idempotent({ ...policy, ...given })
    case "write":
      return write({ ...policy, ...given })
    default:
      return Check.reject(option, '"read", "idempotent" or "write"', Reflect.get(Object(policy), "kind"))
  }
}
