import * as Schema from "effect/Schema"
import { MAX_NAME } from "../writes/limits.ts"

/** A person who is signed in. */
export interface Operator {
  /** Recorded with each decision. At most 200 characters. */
  readonly name: string
  /** The tenants whose writes they see and settle. Every tenant if it is left out, and none if it is empty. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** They see the same pages, and can change nothing. */
  readonly readOnly?: boolean | undefined
}

/** Checked at run time too: `scopes: "shop-12"` would also match "shop-1", and `scopes: null` every tenant. */
export const Operator: Schema.Codec<Operator> = Schema.Struct({
  name: Schema.String.check(Schema.isPattern(/\S/), Schema.isMaxLength(MAX_NAME)),
  scopes: Schema.optional(Schema.Array(Schema.String)),
  readOnly: Schema.optional(Schema.Boolean)
})

export const maySee = ({ scopes }: Operator, scope: string): boolean => scopes?.includes(scope) ?? true

/** The scopes to query: the one that was chosen, or else all that the person sees. Another tenant's matches nothing. */
export const scopesWithin = (operator: Operator, chosen: string | undefined): ReadonlyArray<string> | undefined =>
  chosen === undefined ? operator.scopes : [chosen].filter((scope) => maySee(operator, scope))

/** Whether a freeze or a total is within the person's own tenants. One with no scope is that of every tenant. */
export const isWithinReach = (operator: Operator, { scope }: { readonly scope?: string | undefined }): boolean =>
  scope === undefined ? operator.scopes === undefined : maySee(operator, scope)
