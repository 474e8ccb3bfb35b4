/** The records that only this release makes, as an earlier release meets them. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Schedule, Schema } from "effect"
import { WorkflowEngine } from "effect/workflow"
import { Confirmations, IdempotencyStore, PermanentError, Tool, Writes } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { startBank } from "../../examples/support/bank.ts"
import { ending, start, thenFail } from "../adapters/workflow/flow.ts"
import { anHourLater } from "../crash/support.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import type { Release } from "./released.ts"
import { current, earlierReleases, second } from "./released.ts"
import { definitionOf, listed, on, pendingKeys, prune, refundOf, unanswered, withApprovals } from "./support.ts"

const Order = Schema.Struct({ orderId: Schema.String })
const described = (name: string) => ({ name, description: name, parameters: Order, success: Schema.Void })
const keyed = (name: string) => ({ ...described(name), key: ({ orderId }: typeof Order.Type) => `${name} ${orderId}` })
const refused = Effect.fail(new PermanentError({ code: "business_reject", message: "Too late." }))

const until = <A, E, R>(look: Effect.Effect<A, E, R>, isSo: (seen: A) => boolean) =>
  Effect.repeat(look, { until: isSo, schedule: Schedule.spaced(20) })

/** The state of each write, as a release reads it. A record that it could not decode would be a failure or a doubt. */
const statesIn = ({ IdempotencyStore: { IdempotencyStore: Store } }: Release, writeIds: ReadonlyArray<string>) =>
  Store.use((store) => Effect.forEach(writeIds, (id) => Effect.map(store.read(id), (record) => record?.state._tag)))

describeOnBoth("Beside this release's new records", ({ fresh }) => {
  describe.each(earlierReleases)("$name", ({ earlier }) => {
    it.live("takes an idempotent write for a settled one, while it is sent and however it ends", () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(fresh)
        const close = Tool.idempotent({
          ...described("close"),
          retry: { retries: 0 },
          summary: ({ orderId }) => orderId,
          run: ({ orderId }) => (orderId === "lost" ? unanswered : orderId === "slow" ? Effect.never : Effect.void)
        })
        const statuses = Effect.map(Writes.list(), (writes) => writes.map((w) => `${w.summary} ${w.status}`).toSorted())
        const program = Effect.gen(function* () {
          yield* Effect.all([close.call({ orderId: "done" }), Effect.flip(close.call({ orderId: "lost" }))])
          const slow = yield* Effect.forkChild(close.call({ orderId: "slow" }))
          const writes = yield* until(Writes.list(), ({ length }) => length === 3)
          const seen = Effect.all([
            statesIn(
              earlier,
              writes.map(({ writeId }) => writeId)
            ),
            pendingKeys(earlier)
          ])
          const [states, pending] = yield* anHourLater(on(earlier, db, seen))
          expect([states.map(String).toSorted(), pending]).toEqual([["Applied", "NotApplied", "NotApplied"], []])
          expect(yield* statuses).toEqual(["done applied", "lost unconfirmed", "slow sending"])
          yield* Fiber.interrupt(slow)
        })
        yield* on(current, db, program)
      })
    )

    it.live("replays a sequence's step, and leaves its saved path for this one to follow", () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(fresh)
        const sent: Array<string> = []
        const stepOf = ({ Tool: { write } }: Release, name: string) =>
          write({
            ...keyed(name),
            run: () => Effect.suspend(() => (sent.push(name) === 1 ? refused : Effect.void))
          })
        const repay = Tool.sequence({
          ...keyed("repay"),
          run: (order) =>
            Effect.catchTag(stepOf(current, "refund").call(order), "PermanentError", () =>
              stepOf(current, "credit").call(order)
            )
        }).call({ orderId: "A" })
        yield* on(current, db, repay)
        const replay = Effect.andThen(stepOf(earlier, "credit").call({ orderId: "A" }), pendingKeys(earlier))
        expect(yield* on(earlier, db, replay)).toEqual([])
        expect(yield* on(current, db, Effect.andThen(repay, listed()))).toEqual([
          "credit A applied",
          "refund A not-applied"
        ])
        expect(sent).toEqual(["refund", "credit"])
        // The path has rows of its own, which that release prunes like any settled write.
        expect(yield* prune(earlier, db)).toBeGreaterThan(2)
      })
    )

    it.live("neither lists nor prunes a refusal that is yet to be confirmed", () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const unauthorised = Object.assign(new Error("Unauthorized"), { status: 401 })
        const refund = Tool.write({
          ...definitionOf(current, bank),
          run: () => current.Classify.tryPromise(() => Promise.reject<{ receipt: string }>(unauthorised))
        })
        const unconfirmed = IdempotencyStore.IdempotencyStore.use((store) => store.listUnconfirmed!({ limit: 5 }))
        const before = yield* on(current, db, Effect.andThen(Effect.flip(refund.call({ orderId: "A" })), unconfirmed))
        const seen = Effect.all([statesIn(earlier, [before[0]!.writeId]), pendingKeys(earlier)])
        expect([yield* on(earlier, db, seen), yield* prune(earlier, db)]).toEqual([[["NotApplied"], []], 0])
        expect(yield* on(current, db, unconfirmed)).toEqual(before)

        // That release may claim the write again. It is then an ordinary record, which this one replays.
        const paid = yield* on(earlier, db, refundOf(earlier, bank).call({ orderId: "A" }))
        expect(yield* on(current, db, Effect.all([refund.call({ orderId: "A" }), unconfirmed]))).toEqual([paid, []])
        expect(bank.ledger).toHaveLength(1)
      })
    )

    it.live("settles and prunes a claim that counts towards a limit, and the claim still counts", () =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const refund = Tool.write({
          ...definitionOf(current, bank),
          spendingLimits: [{ name: "refunds", max: 1, window: "1 day" }],
          run: () => unanswered
        })
        yield* on(current, db, Effect.flip(refund.call({ orderId: "A" })))
        const settle = Effect.gen(function* () {
          const [write] = yield* earlier.Confirmations.pending()
          yield* earlier.Confirmations.resolve(write!, earlier.Verdict.applied({ receipt: "R-9" }), { by: "on-call" })
        })
        yield* on(earlier, db, settle)
        expect(yield* on(current, db, refund.call({ orderId: "A" }))).toEqual({ receipt: "R-9" })
        expect(yield* prune(earlier, db)).toBe(1)
        const next = Effect.all([Effect.flip(refund.call({ orderId: "B" })), Writes.spending()])
        expect(yield* on(current, db, next)).toMatchObject([{ code: "limit_exceeded" }, [{ used: 1 }]])
      })
    )

    it.live.each([
      { stop: "before its claim", options: { check: () => refused } },
      { stop: "by the other side", options: { run: () => refused } }
    ])("leaves an undo that was refused $stop for a person", ({ options }) =>
      Effect.gen(function* () {
        const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
        const order = { orderId: "undo" }
        const refund = Tool.write({ ...definitionOf(current, bank), ...options })
        const charge = Tool.write({ ...keyed("charge"), run: () => Effect.void })
        const failWorkflow = Effect.gen(function* () {
          yield* start(thenFail(Durable.call(charge, order, { undo: () => refund.call(order) })))
          yield* ending
          // The reconciler settles this later, ordinary doubt, which shows that it has looked at the undo too.
          yield* Effect.flip(
            Tool.write({ ...definitionOf(current, bank), run: () => unanswered }).call({ orderId: "x" })
          )
          return yield* pendingKeys(current)
        })
        expect(yield* on(current, db, Effect.provide(failWorkflow, WorkflowEngine.layerMemory))).toEqual(["undo", "x"])

        const old = refundOf(earlier, bank)
        const reconcile = Effect.gen(function* () {
          const reported: Array<string> = []
          const onNeedsPerson = ({ key }: { readonly key: string }) => Effect.sync(() => reported.push(key))
          yield* Layer.build(earlier.Reconciler.layer({ tools: [old], interval: 20, onNeedsPerson }))
          yield* until(
            pendingKeys(earlier),
            (keys) => !keys.includes("x") && keys.every((key) => reported.includes(key))
          )
          return yield* Effect.flip(old.call(order))
        })
        expect((yield* anHourLater(on(earlier, db, reconcile)))._tag).toBe("DangerousError")
        expect(yield* on(current, db, Confirmations.pending())).toMatchObject([{ key: "undo", params: order }])
        expect(bank.ledger).toEqual([])
      })
    )
  })

  it.live("The second release and this one share requests for approval, and it sends nothing after a withdrawal", () =>
    Effect.gen(function* () {
      const [db, bank] = [yield* Effect.promise(fresh), yield* startBank()]
      const ask = (release: Release, orderId: string) => {
        const refund = release.Tool.write({ ...definitionOf(release, bank), needsApproval: true })
        const outcome = Effect.match(refund.call({ orderId }), {
          onSuccess: () => "paid",
          onFailure: ({ code }) => code
        })
        return withApprovals(release, db, outcome)
      }
      const grant = (release: Release) =>
        withApprovals(
          release,
          db,
          Effect.flatMap(release.Approvals.pending(), ([request]) =>
            Effect.as(release.Approvals.grant(request!.approvalId, { by: "finance" }), request!.approvalId)
          )
        )
      for (const [asker, other, orderId] of [
        [current, second, "A"],
        [second, current, "B"]
      ] as const) {
        expect(yield* ask(asker, orderId)).toBe("approval_required")
        yield* grant(other)
        expect([yield* ask(other, orderId), yield* ask(asker, orderId)]).toEqual(["paid", "paid"])
      }
      yield* ask(current, "C")
      yield* withApprovals(current, db, current.Approvals.withdraw(yield* grant(current), { by: "support" }))
      expect(yield* ask(second, "C")).toBe("approval_required")
      expect(yield* on(current, db, Writes.list({ status: "applied" }))).toMatchObject(
        ["B", "A"].map((key) => ({ key, approvedBy: "finance" }))
      )
      expect(bank.ledger).toHaveLength(2)
    })
  )
})
