/** Tools that give a limit one name mean to share a total. This finds those that describe that total differently. */
import type { Spending } from "./ledger.ts"
import type { CheckedLimit } from "./limit.ts"

type Shape = Pick<CheckedLimit<never>, "name" | "window" | "by" | "acrossScopes">

interface FirstUse {
  readonly tool: string
  readonly shape: Shape
}

/** Names may be made at run time, so only this many are remembered. Each later tool is still held to its own limit. */
const MAX_NAMES = 1000

/** A store may be a user's own, so this cannot be one of its members. */
const firstUses = /* @__PURE__ */ new WeakMap<Spending, Map<string, FirstUse>>()

const differenceOf = (a: Shape, b: Shape): string | undefined => {
  if (a.window !== b.window) return "window"
  if (a.acrossScopes !== b.acrossScopes) return "acrossScopes"
  return (a.by === undefined) === (b.by === undefined) ? undefined : "by"
}

/** Gives a sentence if another tool has used one of these names on this store, in this process, for a different total. */
export const disagreementAbout = (
  spending: Spending,
  tool: string,
  limits: ReadonlyArray<Shape>
): string | undefined => {
  const known = firstUses.get(spending) ?? new Map<string, FirstUse>()
  firstUses.set(spending, known)
  for (const shape of limits) {
    const first = known.get(shape.name)
    // A tool that is defined again may change its own limit.
    if (first === undefined ? known.size < MAX_NAMES : first.tool === tool) known.set(shape.name, { tool, shape })
    else if (first !== undefined) {
      const field = differenceOf(first.shape, shape)
      if (field === undefined) continue
      return `It and ${first.tool} both have a spending limit named "${shape.name}", but they differ in ${field}. Make them agree, or use two names.`
    }
  }
  return undefined
}
