/** What a seed chooses for the shop: its errands, its tools' options, a deploy, and the fault rates. */
import type { Fault } from "../faults.ts"
import type { Dice } from "../run.ts"
import { LEASE_GRACE } from "../scenario.ts"

/** The tools that a caller or a model can ask for. tools.ts says what each one does. */
export type Action =
  | "refund"
  | "email"
  | "close"
  | "reopen"
  | "refund_quietly"
  | "refund_or_divert"
  | "compensate"
  | "replace_or_refund"
  | "cancel_order"
  | "cancel_at_once"

export type Entry = "call" | "executeAll" | "agent" | "workflow" | "durable agent"

/** The shapes of workflow. workflows.ts has their code. */
export type Flow = "plain" | "shared charge" | "two charges" | "race"

/** The work on one order. No two errands have the same order. */
export interface Errand {
  readonly order: string
  readonly scope: string
  readonly cents: number
  readonly entry: Entry
  readonly at: number
  /** An agent's model asks for these turn by turn. A plain caller asks for each turn separately, and they may overlap. */
  readonly turns: ReadonlyArray<ReadonlyArray<Action>>
  readonly flow: Flow
}

/** What the one deploy of a run changes. */
export type Change = "nothing" | "drops the rule" | "adds the rule" | "adds a result field" | "adds a parameter"

export interface Limit {
  readonly max: number
  readonly window: number
  readonly acrossScopes: boolean
  readonly whenOver: "refuse" | "ask"
}

export type Plan = ReturnType<typeof choosePlan>

export const TIMEOUT = 1000

const inDoubt = ["reply lost", "request lost", "late commit", "query fails", "query lags"] as const

/** Each theme makes likely the faults that open one family of races. */
const themes = {
  anything: [],
  paths: ["rate limit", "rejection", "crash", "reply lost"],
  holds: [...inDoubt, "crash"],
  "hidden sends": ["hidden send", "query lags", "rate limit"],
  deploys: ["denial", "crash", "rejection"],
  undo: ["rejection", "crash", "reply lost", "store fails before commit"],
  pruning: ["reply lost", "query fails"],
  grants: ["withdrawal", "denial", "rate limit", "rejection", "store slow", "stall", "crash"],
  limits: [...inDoubt, "rate limit", "hidden send", "needless reopening", "crash"],
  freezes: ["freeze", "rate limit", "reply lost"],
  states: ["reply lost", "rate limit", "crash"],
  mistakes: ["reply lost", "mistaken person", "query slow"]
} satisfies Record<string, ReadonlyArray<Fault>>

type Theme = keyof typeof themes

const background: ReadonlyArray<Fault> = [
  ...new Set(Object.values(themes).flat()),
  "query slow",
  "decision late",
  "store fails after commit",
  "store commits after failing",
  "store reply lost"
]

const chooseRates = ({ pick, chance }: Dice, theme: Theme): Map<Fault, number> => {
  const share = theme === "anything" ? pick(0.2, 0.5) : pick(0.05, 0.05, 0.3)
  const rates = new Map<Fault, number>()
  for (const fault of background) if (chance(share)) rates.set(fault, pick(0.1, 0.3))
  for (const fault of themes[theme]) if (chance(0.75)) rates.set(fault, pick(0.2, 0.4, 0.6))
  // The caller's own query must miss the payment, and a later one must find it.
  if (theme === "mistakes") rates.set("reply lost", 1).set("query lags", 0.5).set("mistaken person", 0.5)
  return rates
}

const chooseAction = ({ pick, chance }: Dice, theme: Theme): Action => {
  const wrapper = pick("refund_quietly", "refund_or_divert")
  const branching = pick("compensate", "compensate", "replace_or_refund")
  const steps = pick("cancel_order", "cancel_order", "cancel_at_once")
  if (theme === "states") return "close"
  if (theme === "mistakes") return "refund"
  if (chance(0.2) || theme === "anything") return pick("refund", "close", wrapper, branching, steps)
  if (theme === "paths") return branching
  if (theme === "grants") return pick("refund", "refund", "refund", steps, "replace_or_refund")
  if (theme === "hidden sends") return pick("refund", "compensate")
  if (theme === "holds") return pick("refund", wrapper, wrapper, "compensate")
  return theme === "pruning" ? "cancel_order" : pick("refund", "refund", "refund", steps)
}

const chooseEntry = ({ pick }: Dice, theme: Theme): Entry => {
  if (theme === "undo") return "workflow"
  if (theme === "mistakes") return "call"
  if (theme === "deploys" || theme === "pruning") return pick("agent", "workflow", "workflow", "durable agent")
  if (theme === "limits") return pick("call", "call", "call", "call", "executeAll", pick("agent", "workflow"))
  return pick("call", "executeAll", "executeAll", "agent", "agent", pick("workflow", "workflow", "durable agent"))
}

export const isWrapper = (action: Action): boolean => action === "refund_quietly" || action === "refund_or_divert"

const isBranching = (action: Action): boolean => action === "compensate" || action === "replace_or_refund"

const chooseTurns = ({ pick, chance }: Dice, main: Action, entry: Entry, mayAskAgain: boolean): Errand["turns"] => {
  if (main === "close") return entry === "call" ? [[main], ["reopen"], [main]] : [[main, "reopen", main]]
  const first: Array<Action> = entry === "call" ? [main] : pick([main], [main, "email"], [main, "email"])
  if (entry === "workflow" || !mayAskAgain) return first.length === 1 && chance(0.5) ? [first, ["email"]] : [first]
  if (entry === "call" || entry === "executeAll") {
    return pick<Errand["turns"]>(
      [first],
      [first, first],
      [first, first, first],
      entry === "call" ? [first, first] : [[main, ...first]]
    )
  }
  return pick([first], [first], [first, first], [[main], ["email"]])
}

export const choosePlan = (dice: Dice) => {
  const { pick, chance, between } = dice
  const theme = pick<Theme>("anything", ...(Object.keys(themes) as Array<Theme>))
  /** A feature is on under its own theme, and now and then under others, so that features meet. */
  const has = (own: Theme, rate = 0.15) => theme === own || chance(theme === "anything" ? 0.4 : rate)
  const rates = chooseRates(dice, theme)

  const skew = pick(0, 0, 400)
  const lateBy = pick(0, 300, 2000)
  const lag = theme === "mistakes" ? 2000 : pick(0, 2000, 2000)
  const verifies = rates.has("hidden send") || theme === "mistakes" || chance(0.6)
  // A hidden send is found only by a `verify` with a `settleAfter`.
  const settleAfter = rates.has("hidden send") || (verifies && chance(0.6)) ? lateBy + lag + skew + 500 : undefined
  const span = TIMEOUT + LEASE_GRACE + lateBy + lag
  const resend = pick("never", "not-applied", "not-applied", "same-key")

  const change: Change = has("deploys")
    ? pick("drops the rule", "drops the rule", "adds the rule", "adds a result field", "adds a parameter")
    : "nothing"
  const hasRule = change === "drops the rule" || has("grants", theme === "pruning" ? 0.6 : 0.2)
  const prunes = has("pruning")
  const hasKeys = chance(0.5)
  const limit: Limit | undefined = has("limits")
    ? {
        max: pick(200, 300, 500),
        window: pick(Math.ceil(span / 4), span, 86_400_000, 86_400_000),
        acrossScopes: chance(0.5),
        whenOver: pick("refuse", "refuse", "ask")
      }
    : undefined

  const errands = Array.from({ length: theme === "limits" ? between(4, 7) : between(1, 2) }, (_, index): Errand => {
    const main = chooseAction(dice, theme)
    const chosen = chooseEntry(dice, theme)
    // The library is not there when a user's code calls its own wrapper.
    const entry = chosen === "call" && isWrapper(main) ? "executeAll" : chosen
    // Without a `key` a sequence that is asked for again starts afresh, and a write that has been pruned is a new one.
    const mayAskAgain = (hasKeys || !isBranching(main)) && !(prunes && entry.endsWith("agent"))
    const isBare = entry === "workflow" && (theme === "undo" ? chance(0.7) : chance(0.2))
    const special = isBare && !prunes && pick<Flow>("plain", "shared charge", "two charges", "race")
    return {
      order: `o${index + 1}`,
      scope: pick("a", "a", "b"),
      cents: pick(100, 100, 200),
      entry,
      at: dice.upTo(pick(0, 50, span)),
      turns: isBare ? [] : chooseTurns(dice, main, entry, mayAskAgain),
      flow: special || "plain"
    }
  })

  // An attempt that is interrupted ends early, and its request can still be on its way for a whole timeout more.
  const interrupts = errands.some(({ turns, flow }) => flow === "race" || turns.flat().includes("cancel_at_once"))
  const asksPeople = hasRule || change === "adds the rule" || limit?.whenOver === "ask"
  return {
    theme,
    tool: {
      timeout: TIMEOUT,
      verifyFor: pick(0, 0, 1000, theme === "mistakes" ? 0 : 5000),
      settleAfter: settleAfter && settleAfter + (interrupts ? TIMEOUT : 0),
      resend,
      retry: { retries: between(0, 2), base: pick(100, 2500) }
    },
    breaker: { threshold: pick(1, 5, 5), cooldown: 3000 },
    verifies,
    honoursKeys: resend === "same-key" || chance(0.2),
    hasKeys,
    hasRule,
    asksPeople,
    limit,
    change,
    deployAt: between(0, 2 * span),
    /** The old processes go on beside the new ones until they crash, or until faults stop. */
    isRolling: chance(0.3),
    onUnsent: pick("tell", "send"),
    onDoubt: pick("pause", "pause", "read-only"),
    prunes,
    reconcilers: theme === "grants" ? pick(0, 2, 2) : pick(0, 0, 1),
    sendApproved: asksPeople && chance(0.6),
    expiresAfter: pick(span, 4 * span, 4 * span),
    personEvery: pick(2000, span),
    faultsEnd: 3 * span,
    longestStall: 2 * span,
    span,
    skew,
    lateBy,
    lag,
    errands,
    rates
  }
}
