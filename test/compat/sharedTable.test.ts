import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schedule } from "effect"
import * as Core from "effect-triage"
import { startBank } from "../../examples/support/bank.ts"
import { anHourLater, ordersUpTo } from "../crash/support.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"
import type { Release } from "./released.ts"
import { current, earlierReleases, first, second } from "./released.ts"
import { definitionOf, listed, migrate, on, pendingKeys, prune, refundOf, unanswered } from "./support.ts"

it("the three releases are different code", () => {
  expect(Object.keys(first.SqlStore)).toEqual(["layer"])
  expect([first, second, current].map((release) => ["Approvals" in release, "Writes" in release])).toEqual([
    [false, false],
    [true, false],
    [true, true]
  ])
})

describeOnBoth("Beside this release on one table", ({ fresh }) => {
  describe.each(earlierReleases)("$name", ({ earlier }) => {
    it.live("pays each of 100 orders once as they race, and each restarts and replays the other's", () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const pay = (release: Release, orders: ReadonlyArray<string>) =>
          on(
            release,
            db,
            Effect.forEach(orders, (orderId) => refundOf(release, bank).call({ orderId }), { concurrency: 16 })
          )
        const orders = [...ordersUpTo(100), "by the earlier one", "by this one"]
        yield* pay(earlier, ["by the earlier one"])
        yield* migrate(db)
        yield* pay(current, ["by this one"])
        const [byEarlier, byCurrent] = yield* Effect.all([pay(earlier, orders), pay(current, orders)], {
          concurrency: 2
        })
        expect([byCurrent, yield* pay(earlier, orders), yield* pay(current, orders)]).toEqual([
          byEarlier,
          byEarlier,
          byEarlier
        ])
        expect(bank.ledger.map(({ orderId }) => orderId).toSorted()).toEqual(orders.toSorted())
        expect(yield* on(current, db, listed({ limit: 200 }))).toEqual(orders.map((key) => `${key} applied`).toSorted())
      })
    )

    it.live("settles a doubt that this one left, and the other way round, without paying again", () =>
      Effect.gen(function* () {
        let statusIsDown = true
        const bank = yield* startBank({ fault: () => "commit-then-reset", statusIsDown: () => statusIsDown })
        const db = yield* Effect.promise(fresh)
        const call = (release: Release, orderId: string) => on(release, db, refundOf(release, bank).call({ orderId }))
        const errors = yield* Effect.forEach([call(earlier, "a"), call(current, "b")], Effect.flip)
        expect(errors.map(({ _tag }) => _tag)).toEqual(["DangerousError", "DangerousError"])
        statusIsDown = false
        const receipts = [{ receipt: "R-1" }, { receipt: "R-2" }]
        expect([yield* call(current, "a"), yield* call(earlier, "b")]).toEqual(receipts)
        expect([yield* call(earlier, "a"), yield* call(current, "b")]).toEqual(receipts)
        expect(bank.ledger).toHaveLength(2)
      })
    )

    it.live("frees a plain doubt with its reconciler, but no accepted or reopened write", () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const { Tool, Confirmations } = Core
        const writeIds = new Map<string, string>()
        const refund = Tool.write({
          ...definitionOf(current, bank),
          maxOccurrences: 2,
          run: Effect.fnUntraced(function* ({ orderId }, { writeId, occurrence }) {
            writeIds.set(orderId, writeId)
            if (orderId === "plain" || occurrence === 2) return yield* unanswered
            return orderId === "accepted" ? Tool.accepted("job-1") : { receipt: "R-0" }
          })
        })
        const keys = ["accepted", "later", "plain", "reopened"]
        const leaveInDoubt = Effect.gen(function* () {
          yield* Effect.forEach(keys, (orderId) => Effect.ignore(refund.call({ orderId })))
          yield* Effect.flip(refund.occurrence(2).call({ orderId: "later" }))
          yield* Confirmations.reopen({ writeId: writeIds.get("reopened")! }, { by: "finance", note: "It bounced." })
          return yield* pendingKeys(current)
        })
        expect(yield* on(current, db, leaveInDoubt)).toEqual(keys)

        // The bank has none of the four, and says so long after `settleAfter`.
        const old = refundOf(earlier, bank)
        const reported = new Set<string>()
        const reconcile = Effect.gen(function* () {
          const onNeedsPerson = ({ key }: { readonly key: string }) => Effect.sync(() => reported.add(key))
          yield* Layer.build(earlier.Reconciler.layer({ tools: [old], interval: 20, onNeedsPerson }))
          const isDone = (left: Array<string>) => left.every((key) => reported.has(key))
          yield* Effect.repeat(pendingKeys(earlier), { until: isDone, schedule: Schedule.spaced(20) })
          return yield* Effect.forEach(["accepted", "reopened"], (orderId) => Effect.flip(old.call({ orderId })))
        })
        const errors = yield* anHourLater(on(earlier, db, reconcile))
        expect(errors.map(({ _tag }) => _tag)).toEqual(["DangerousError", "DangerousError"])
        // The first release knows no occurrences, so it would ask the bank about the wrong one.
        const left = ["accepted", ...(earlier === first ? ["later"] : []), "reopened"]
        expect(yield* on(current, db, pendingKeys(current))).toEqual(left)
        expect(bank.ledger).toEqual([])
      })
    )

    it.live("has its writes in Writes.list, by every filter, from before this release's indexes and after", () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const rejected = Effect.fail(new earlier.PermanentError({ code: "business_reject", message: "Too late." }))
        const unanswered = Effect.fail(new earlier.TransientError({ code: "timeout", message: "No answer." }))
        const refund = earlier.Tool.write({
          ...definitionOf(earlier, bank),
          run: ({ orderId }) =>
            orderId === "refused" ? rejected : orderId === "lost" ? unanswered : Effect.succeed({ receipt: "R-1" })
        })
        const call = (scope: string, orderId: string) =>
          Effect.ignore(earlier.Tool.withScope(refund.call({ orderId }), scope))
        const odd = 'caf\u00e9 "\0 \ud800'
        yield* on(earlier, db, Effect.all([call("shop", "before"), call("shop", "refused"), call(odd, odd)]))
        yield* migrate(db)
        yield* on(earlier, db, Effect.all([call("shop", "after"), call("other", "lost"), call(odd, "odd")]))

        const filters = [
          { scope: "shop" },
          { scope: odd },
          { key: odd },
          { status: "in-doubt", tool: "refund", since: 1 }
        ]
        expect(yield* on(current, db, Effect.forEach(filters, listed))).toEqual([
          ["after applied", "before applied", "refused not-applied"],
          [`${odd} applied`, "odd applied"],
          [`${odd} applied`],
          ["lost in-doubt"]
        ])
      })
    )
  })

  it.live(
    "The first release replays a settlement that is yet to be announced, and leaves it for this one to prune",
    () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const settle = Effect.gen(function* () {
          yield* Effect.flip(
            Core.Tool.write({ ...definitionOf(current, bank), run: () => unanswered }).call({ orderId: "a" })
          )
          const [write] = yield* Core.Confirmations.pending()
          yield* Core.Confirmations.resolve(write!, Core.Verdict.applied({ receipt: "R-9" }), { by: "on-call" })
        })
        yield* on(current, db, settle)
        expect(yield* on(first, db, refundOf(first, bank).call({ orderId: "a" }))).toEqual({ receipt: "R-9" })
        expect([yield* prune(first, db), yield* prune(current, db)]).toEqual([0, 1])
      })
  )
})

describeOnPostgres("A role with only the grants of an earlier release", (server) => {
  it.live.each(earlierReleases)(
    "$name: this one starts on its table, and makes, lists and replays writes",
    ({ earlier }) =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(() => server().createDatabase()), yield* startBank()]
        yield* on(earlier, db, Effect.void)
        const role = `app_${new URL(db).pathname.slice(1)}`
        const grants = `CREATE ROLE ${role} LOGIN PASSWORD '${PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
        GRANT SELECT ON effect_triage_writes_format TO ${role}; GRANT SELECT, INSERT, UPDATE ON effect_triage_writes TO ${role}`
        yield* Effect.promise(() => query(db, grants))
        const program = Effect.gen(function* () {
          const store = yield* Core.IdempotencyStore.IdempotencyStore
          const orders = [...ordersUpTo(20), ...ordersUpTo(20)]
          yield* Effect.forEach(orders, (orderId) => refundOf(current, bank).call({ orderId }), { concurrency: 20 })
          expect(yield* listed()).toHaveLength(20)
          return [
            yield* pendingKeys(current),
            yield* store.listUnannounced!({ limit: 1 }),
            yield* store.remembersSince!()
          ]
        })
        expect(yield* on(current, db.replace("triage:", `${role}:`), program)).toEqual([[], [], expect.any(Number)])
        expect(bank.ledger).toHaveLength(20)
      })
  )
})
