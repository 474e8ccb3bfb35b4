import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import type { Scope } from "effect"
import { Approvals, Reconciler } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { clientAt } from "../fixtures/sqlClient.ts"
import { eventually } from "../operations/business/application.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { refundBasics } from "../support/writes.ts"
import type { Services } from "../writes/approvals/support.ts"
import { customer, endOf, finance, granted, large, request } from "../writes/approvals/support.ts"
import type { Release } from "./released.ts"
import { current, second } from "./released.ts"

/** Starts a release on a client of its own, runs `program`, and stops it. */
const on = <A, E>({ SqlStore, Breaker }: Release, db: string, program: Effect.Effect<A, E, Services | Scope.Scope>) => {
  const stores = Layer.provide(Layer.provideMerge(SqlStore.layerApprovals(), SqlStore.layer()), clientAt(db))
  const services = Layer.mergeAll(stores, Breaker.layer(), Logger.layer([]))
  return Effect.provide(Effect.scoped(program), services, { local: true })
}

const refundOf = ({ Tool }: Release, remote: FakeRemote.FakeRemote) =>
  Tool.write({ ...refundBasics, needsApproval: true, run: remote.send })

describeOnBoth("approvals that the second release shares", ({ fresh }) => {
  it.live("are not sent by it after a withdrawal, and cannot be withdrawn once it has taken them", () =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const remote = FakeRemote.make({ sends: () => "reject" })
      const call = (release: Release) => refundOf(release, remote).call(large)
      const first = yield* on(
        current,
        db,
        Effect.tap(granted(call(current)), () => Effect.flip(call(current)))
      )
      yield* on(current, db, Approvals.withdraw(first, customer))
      const next = yield* on(second, db, request(call(second)))
      expect([next === first, remote.sends.length]).toEqual([false, 1])

      // This release takes the grant first. The second must still leave its own mark before it sends.
      yield* on(current, db, Effect.andThen(Approvals.grant(next, finance), Effect.flip(call(current))))
      expect(yield* on(second, db, endOf(call(second)))).toBe("business_reject")
      expect(yield* on(current, db, endOf(Approvals.withdraw(next, customer)))).toBe("key_conflict")
    })
  )

  it.live("are announced when it has granted and sent them", () =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const remote = FakeRemote.make()
      const approvalId = yield* on(current, db, request(refundOf(current, remote).call(large)))
      yield* on(
        second,
        db,
        Effect.andThen(second.Approvals.grant(approvalId, finance), refundOf(second, remote).call(large))
      )
      const heard: Array<string> = []
      const reconciler = Reconciler.layer({
        tools: [refundOf(current, remote)],
        interval: 10,
        sendApproved: true,
        onApprovalChanged: (_request, { outcome }) => Effect.sync(() => heard.push(outcome))
      })
      yield* on(
        current,
        db,
        Effect.andThen(
          Layer.build(reconciler),
          eventually(() => heard.length === 2)
        )
      )
      expect([heard, remote.sends.length]).toEqual([["granted", "sent"], 1])
    })
  )
})
