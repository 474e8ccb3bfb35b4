/** Each write happens once, a sequence takes one path, a run is held by its doubts, and callers are told the truth. */
import type { Facts, Request, Rule, Told } from "../facts.ts"
import { isAbout, ledgerOf, nameOf, setsState } from "../facts.ts"

const ALTERNATIVES = new Set(["refund", "credit", "replacement"])

function* happensOnce(facts: Facts) {
  const ledger = ledgerOf(facts).filter(({ tool }) => !setsState(tool))
  for (const [place, landing] of ledger.entries()) {
    for (const earlier of ledger.slice(0, place)) {
      const areAlternatives = ALTERNATIVES.has(landing.tool) && ALTERNATIVES.has(earlier.tool)
      if (isAbout(earlier, landing)) yield `${nameOf(landing)} happened twice`
      else if (areAlternatives && earlier.order === landing.order) {
        yield `${landing.order} got both its ${earlier.tool} and its ${landing.tool}`
      }
    }
  }
}

/** The two steps of `cancel_at_once` run side by side, so neither holds the other. */
const runSideBySide = ({ errands }: Facts, a: Request, b: Request) =>
  [a.tool, b.tool].toSorted().join() === "refund,restock" &&
  errands.some(({ order, turns }) => order === a.order && turns.flat().includes("cancel_at_once"))

/** The earlier requests of a thread whose fate the library cannot have known at this time. */
const doubtsOf = ({ requests }: Facts, thread: string | undefined, at: number) =>
  requests.filter(
    (request) =>
      thread !== undefined &&
      request.visit?.thread === thread &&
      !setsState(request.tool) &&
      request.at < at &&
      (request.knownAt ?? Infinity) > at
  )

function* doubtHolds(facts: Facts) {
  for (const request of facts.requests) {
    for (const doubt of doubtsOf(facts, request.visit?.thread, request.at)) {
      if (isAbout(doubt, request) || runSideBySide(facts, doubt, request)) continue
      yield `${nameOf(request)} was sent while ${nameOf(doubt)} was in doubt`
    }
  }
  for (const { thread, at } of facts.endings) {
    for (const doubt of doubtsOf(facts, thread, at)) yield `${thread} ended while ${nameOf(doubt)} was in doubt`
  }
}

/** Sequences and wrappers that catch errors are left out, since their own code decides what the caller hears. */
const writesMeant: Partial<Record<Told["action"], ReadonlyArray<ReadonlyArray<string>>>> = {
  refund: [["refund"]],
  email: [["email"]],
  close: [["close"]],
  reopen: [["reopen"]],
  compensate: [["refund"], ["credit"]],
  replace_or_refund: [["refund"], ["replacement"]],
  cancel_order: [["restock", "refund"]],
  cancel_at_once: [["restock", "refund"]]
}

/** After these a caller does not know that nothing was made. A call that has no store speaks only for itself. */
const NO_PROMISE = new Set(["ok", "dangerous_write", "store_unavailable"])

function* toldTheTruth(facts: Facts) {
  for (const { order, action, callId, visit, at, outcome } of facts.told) {
    const ledger = ledgerOf(facts).filter((landing) => landing.order === order)
    const hasLanded = (tool: string) =>
      ledger.some(({ landedAt = Infinity, ...one }) => one.tool === tool && landedAt <= at)
    if (outcome === "ok" && writesMeant[action]?.some((path) => path.every(hasLanded)) === false) {
      yield `${visit.thread} was told that ${action} was done, but the ledger had no such effect`
    }
    if (NO_PROMISE.has(outcome) || (action !== "refund" && action !== "email")) continue
    const own = ledger.filter((one) => one.tool === action && one.visit?.thread === visit.thread && !one.hidden)
    // The results of `executeAll` come together, so a later call of its turn may have made the write.
    const isMadeLater = facts.told.some(
      (other) =>
        other.visit === visit &&
        other.at === at &&
        other.action === action &&
        other.outcome !== outcome &&
        other.callId > callId
    )
    if (own.some((landing) => landing.at < at) && !isMadeLater) {
      yield `${visit.thread} was told ${outcome} of its ${action}, but it landed`
    }
  }
}

/** A write that sets a state is sent for every call, is never red, and never waits for a person. */
function* statesAreSet(facts: Facts) {
  const { told, requests, sightings, decisions } = facts
  for (const { order, action, visit, outcome } of told.filter((one) => setsState(one.action))) {
    if (outcome === "dangerous_write") yield `${visit.thread} was given a doubt about ${action}`
    const done = told.filter((one) => one.order === order && one.action === action && one.outcome === "ok")
    const calls = new Set(done.map(({ callId }) => callId))
    const landings = ledgerOf({ requests }).filter((one) => one.order === order && one.tool === action)
    // Everyone who waited on one grant gets the result of its one write.
    if (decisions.some(({ asking }) => asking.order === order && asking.tool === action)) continue
    if (calls.size > new Set(landings.map(({ idempotencyKey }) => idempotencyKey)).size) {
      yield `a call to ${action} ${order} was told done, and was not sent`
    }
  }
  for (const seen of sightings) if (setsState(seen.tool)) yield `${nameOf(seen)} was listed for a person`
}

/** A process may rely on a reading of the freezes for 2 seconds. */
function* freezesHold({ requests, freezes }: Facts) {
  for (const request of requests) {
    for (const { scope = request.scope, tool = request.tool, from, until } of freezes) {
      const isCovered = scope === request.scope && tool === request.tool
      if (isCovered && request.at >= from + 2000 && request.at < until) yield `${nameOf(request)} was sent while frozen`
    }
  }
}

export const runRules: ReadonlyArray<Rule> = [happensOnce, doubtHolds, toldTheTruth, statesAreSet, freezesHold]
