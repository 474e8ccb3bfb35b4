/** The contract of the optional members `spending` and `freezes`. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { State, WriteRecord } from "../../writes/record.ts"
import type { Charge, Spending } from "../../writes/spending/ledger.ts"
import { chargedVersion } from "../../writes/spending/ledger.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Case } from "./kit.ts"
import { applied, check, idOf, make, notApplied, RACERS, rule, T, unknown } from "./kit.ts"

const WINDOW = 60_000

const chargeOf = (amount: number, changes: Partial<Charge> = {}): Charge => {
  const total = { totalId: idOf(1), name: "goodwill", scope: "", by: undefined, max: 100, window: WINDOW }
  return { ...total, amount, mayExceed: false, ...changes }
}

/** `label` tells the claims of one write apart. */
const claimOf = (n: number, claimedAt = T, label = "first"): WriteRecord => {
  const version = chargedVersion(`${label}-${n}`)
  return make(n, { version, claim: version, claimedAt })
}

const helpersFor = (store: Service, spending: Spending) => ({
  claim: (record: WriteRecord, charges: ReadonlyArray<Charge>, previous?: WriteRecord) =>
    Effect.map(spending.claim({ previous, record, charges }), ({ _tag }) => _tag),
  used: (now = T, totalId = idOf(1)) => Effect.map(spending.used([chargeOf(0, { totalId })], now), ([used]) => used),
  move: Effect.fnUntraced(function* (record: WriteRecord, state: State) {
    const next = { ...record, state, version: `${record.version}+` }
    check("A compare-and-set", yield* store.compareAndSet(record.version, next), true)
    return next
  })
})

const spendingRule = (
  name: string,
  body: (
    helpers: ReturnType<typeof helpersFor>,
    store: Service,
    spending: Spending
  ) => Effect.fn.Return<void, Classified>
): Case =>
  rule(name, function* (store) {
    if (store.spending !== undefined) yield* body(helpersFor(store, store.spending), store, store.spending)
  })

const awkward = "nul \0, a lone \ud800 and '; --"

export const limitCases: ReadonlyArray<Case> = [
  spendingRule("stores a claim with all of its charges, or with none", function* ({ claim, used }, store, spending) {
    const other = (amount: number) => chargeOf(amount, { totalId: idOf(2), max: 10 })
    check("A claim within both limits", yield* claim(claimOf(1), [chargeOf(60), other(10)]), "Claimed")
    check("Its record", yield* store.read(idOf(1)), claimOf(1))
    const over = yield* spending.claim({ previous: undefined, record: claimOf(2), charges: [chargeOf(40), other(1)] })
    check("A claim over one limit", over, { _tag: "Over", used: [60, 10] })
    check("Its record", yield* store.read(idOf(2)), undefined)
    check("A second claim of a write", yield* claim(claimOf(1, T, "second"), [chargeOf(1), other(1)]), "Lost")
    check("The totals", [yield* used(), yield* used(T, idOf(2))], [60, 10])
    check("A claim that a person allowed", yield* claim(claimOf(2), [chargeOf(50, { mayExceed: true })]), "Claimed")
    check("A claim of nothing", yield* claim(claimOf(3), [chargeOf(0)]), "Claimed")
    check("The total", yield* used(), 110)
  }),

  spendingRule("admits exactly as many simultaneous claims as fit", function* ({ claim, used }, store) {
    const records = Array.from({ length: 2 * RACERS }, (_, n) => claimOf(n % RACERS, T, `racer-${n}`))
    const results = yield* Effect.forEach(records, (record) => claim(record, [chargeOf(10)]), {
      concurrency: "unbounded"
    })
    check("The number admitted", results.filter((result) => result === "Claimed").length, 10)
    check("The number of records", (yield* store.list({ limit: 100 })).length, 10)
    check("The total", yield* used(), 100)
  }),

  spendingRule("counts a charge for its window, by the clock of each claim", function* ({ claim, used }) {
    yield* claim(claimOf(1), [chargeOf(90)])
    check("A claim at the window's last moment", yield* claim(claimOf(2, T + WINDOW - 1), [chargeOf(11)]), "Over")
    check("A claim as the window ends", yield* claim(claimOf(2, T + WINDOW), [chargeOf(5)]), "Claimed")
    check("A claim whose clock is behind", yield* claim(claimOf(3, T + WINDOW - 5000), [chargeOf(6)]), "Over")
    check("One that fits", yield* claim(claimOf(3, T + WINDOW - 5000), [chargeOf(5)]), "Claimed")
    const times = [T, T + WINDOW, T + 2 * WINDOW - 5000, T + 2 * WINDOW]
    check("The total as time passes", yield* Effect.forEach(times, (time) => used(time)), [100, 10, 5, 0])
  }),

  spendingRule("keeps a charge in step with its record, and past a prune", function* ({ claim, used, move }, store) {
    let record = claimOf(1)
    yield* claim(record, [chargeOf(70)])
    record = yield* move(record, unknown)
    check("The total while it is in doubt", yield* used(), 70)
    yield* store.compareAndSet("stale", { ...record, version: "lost", state: notApplied })
    check("The total after a change that lost", yield* used(), 70)
    record = yield* move(yield* move(record, notApplied), notApplied)
    check("A claim of the room that it freed", yield* claim(claimOf(2), [chargeOf(100)]), "Claimed")
    yield* move(record, applied)
    check("The total once it turns out to have landed", yield* used(), 170)
    check("The number pruned", yield* store.prune(T + 1), 1)
    check("A claim of the pruned write", yield* claim(claimOf(1, T, "new"), [chargeOf(1, { max: 200 })]), "Claimed")
    check("The total", yield* used(), 171)
  }),

  spendingRule("frees nothing for a charge that has left the window", function* ({ claim, used, move }) {
    yield* claim(claimOf(1), [chargeOf(70)])
    yield* claim(claimOf(2, T + WINDOW), [chargeOf(100)])
    yield* move(claimOf(1), notApplied)
    check("The total, now and before", [yield* used(T + WINDOW), yield* used()], [100, 100])
  }),

  spendingRule("counts a write once when a new claim replaces its record", function* ({ claim, used, move }) {
    yield* claim(claimOf(1), [chargeOf(70)])
    const previous = yield* move(claimOf(1), { _tag: "NotApplied", confirmAt: T + WINDOW })
    check("A new claim over the limit", yield* claim(claimOf(1, T, "second"), [chargeOf(101)], previous), "Over")
    check("The total while its refusal is unconfirmed", yield* used(), 70)
    check("A new claim", yield* claim(claimOf(1, T, "third"), [chargeOf(80)], previous), "Claimed")
    check("The total", yield* used(), 80)
  }),

  spendingRule("lists the totals in use, of one scope or of all", function* ({ claim }, _store, spending) {
    const big = Number.MAX_SAFE_INTEGER
    const totals = [
      { name: awkward, scope: awkward, by: awkward, used: big, max: big, window: WINDOW },
      { name: "all", scope: undefined, by: undefined, used: 2, max: 100, window: 2 * WINDOW }
    ] as const
    const charges = totals.map(({ used, ...total }, n) => chargeOf(used, { ...total, totalId: idOf(n) }))
    yield* claim(claimOf(1), charges)
    check("The number of totals", (yield* spending.list({ now: T })).length, 2)
    check("The totals of one scope", yield* spending.list({ now: T, scope: awkward }), [totals[0]])
    check("The totals of another scope", yield* spending.list({ now: T, scope: "" }), [])
    check("The totals later", yield* spending.list({ now: T + WINDOW }), [totals[1]])
  }),

  rule("keeps one freeze in force for each target, and remembers who lifted it", function* ({ freezes }) {
    if (freezes === undefined) return
    const targets = [{}, { scope: "" }, { scope: awkward }, { tool: awkward }, { scope: awkward, tool: awkward }]
    const all = targets.map((target, n) => ({ ...target, by: awkward, note: "Looking.", frozenAt: T + n }))
    for (const freeze of all) check("Adding a freeze", yield* freezes.add(freeze), freeze)
    check("Adding one for the same target", yield* freezes.add({ by: "other", frozenAt: T + 9 }), all[0])
    const inForce = Effect.map(freezes.inForce(), (found) => found.toSorted((a, b) => a.frozenAt - b.frozenAt))
    check("The freezes in force", yield* inForce, all)
    const [first, second] = [0, 1].map((n) => ({ ...all[n]!, lifted: { by: "on-call", at: T + 10 + n } }))
    check("Lifting one", yield* freezes.lift({}, first!.lifted), first)
    check("Lifting it again", yield* freezes.lift({}, first!.lifted), undefined)
    yield* freezes.lift({ scope: "" }, second!.lifted)
    check("The freezes left", yield* inForce, all.slice(2))
    check("The lifted freezes", yield* freezes.lifted(10), [second, first])
    check("Freezing a target again", yield* freezes.add({ by: "other", frozenAt: T }), { by: "other", frozenAt: T })
  })
]
