/** The rules that every run of the shop must keep. They share no code with the library. */
import type { Facts } from "./facts.ts"
import { approvalRules } from "./rules/approvals.ts"
import { bookRules } from "./rules/books.ts"
import { runRules } from "./rules/runs.ts"
import { workflowRules } from "./rules/workflows.ts"

const rules = [...runRules, ...approvalRules, ...workflowRules, ...bookRules]

/**
 * The guarantee assumes that people are right. After a mistake it holds again from the moment that a check has found
 * the landing. So this leaves out what callers were told until then, and the whole order if one of them acted on it.
 */
const withoutMistakes = (facts: Facts): Facts =>
  facts.mistakes.reduce((left, { order, at, correctedAt }) => {
    const wasActedOn = left.requests.some(
      (request) => request.order === order && request.at >= at && (request.visit?.began ?? 0) <= correctedAt
    )
    const told = left.told.filter((one) => one.order !== order || one.at < at || one.visit.began > correctedAt)
    if (correctedAt < Infinity && !wasActedOn) return { ...left, told }
    const others = <A extends { readonly order: string }>(all: ReadonlyArray<A>) =>
      all.filter((one) => one.order !== order)
    const books = left.books && { ...left.books, listed: others(left.books.listed) }
    return { ...left, requests: others(left.requests), told: others(left.told), books }
  }, facts)

export const violationsOf = (facts: Facts): Array<string> => {
  const judged = withoutMistakes(facts)
  return [...new Set(rules.flatMap((rule) => [...rule(judged)]))]
}
