/**
 * Each rule of the guarantee, for each kind of write, through each entry point. The judge is the bank's ledger. To run
 * one rule, kind or entry point, give part of its name to `vitest -t`.
 */
import { Effect } from "effect"
import { beforeAll, describe, expect, it } from "vitest"
import { temporaryPaths } from "../support/postgresAndSqlite.ts"
import type { Rule } from "./cell.ts"
import { makeTemplate, runCell } from "./cell.ts"
import { agents } from "./entries/agents.ts"
import { direct } from "./entries/direct.ts"
import { frameworks } from "./entries/frameworks.ts"
import { workflows } from "./entries/workflows.ts"
import { kinds } from "./kinds.ts"
import type { Lacks } from "./traits.ts"

const entries = [...direct, ...agents, ...frameworks, ...workflows]

const fits = (rule: Rule) => (row: { readonly lacks: Lacks }) => !rule.needs?.some((trait) => trait in row.lacks)

const failsRequests = ({ refuses, needs = [] }: Rule) =>
  refuses || needs.some((trait) => ["remote", "doubt", "verify", "retries"].includes(trait))

const kindsFor = (rule: Rule) =>
  kinds.filter(fits(rule)).filter((kind) => !kind.onlyWhenRequestsFail || failsRequests(rule))

/** Defines a test for each cell of these rules. */
export const testEachCell = (rules: ReadonlyArray<Rule>): void => {
  const nextPath = temporaryPaths()

  let template = ""

  beforeAll(() => Effect.runPromise(makeTemplate((template = nextPath()))))

  const files = { nextPath, template: () => template }

  // Vitest keeps 100 frames of each error's stack. The cells make many errors, so that costs a sixth of their time.
  beforeAll(() => {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 6
    return () => void (Error.stackTraceLimit = stackTraceLimit)
  })

  for (const rule of rules) {
    describe(rule.name, () => {
      for (const kind of kindsFor(rule)) {
        for (const entry of entries.filter(fits(rule))) {
          it(`${kind.name}, through ${entry.name}`, () => runCell(rule, kind, entry, files))
        }
      }
    })
  }

  it("every rule has a kind of write and an entry point that it applies to", () => {
    expect(rules.filter((rule) => kindsFor(rule).length === 0 || !entries.some(fits(rule)))).toEqual([])
  })
}
