import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Approvals, Reconciler } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { eventually } from "../operations/business/application.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { refundBasics } from "../support/writes.ts"
import { customer, endOf, finance, granted, large, request } from "../writes/approvals/support.ts"
import type { Release } from "./released.ts"
import { current, second } from "./released.ts"
import { withApprovals } from "./support.ts"

const refundOf = ({ Tool }: Release, remote: FakeRemote.FakeRemote) =>
  Tool.write({ ...refundBasics, needsApproval: true, run: remote.send })

describeOnBoth("approvals that the second release shares", ({ fresh }) => {
  it.live("are not sent by it after a withdrawal, and cannot be withdrawn once it has taken them", () =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const remote = FakeRemote.make({ sends: () => "reject" })
      const call = (release: Release) => refundOf(release, remote).call(large)
      const first = yield* withApprovals(
        current,
        db,
        Effect.tap(granted(call(current)), () => Effect.flip(call(current)))
      )
      yield* withApprovals(current, db, Approvals.withdraw(first, customer))
      const next = yield* withApprovals(second, db, request(call(second)))
      expect([next === first, remote.sends.length]).toEqual([false, 1])

      // This release takes the grant first. The second must still leave its own mark before it sends.
      yield* withApprovals(current, db, Effect.andThen(Approvals.grant(next, finance), Effect.flip(call(current))))
      expect(yield* withApprovals(second, db, endOf(call(second)))).toBe("business_reject")
      expect(yield* withApprovals(current, db, endOf(Approvals.withdraw(next, customer)))).toBe("key_conflict")
    })
  )

  it.live("are announced when it has granted and sent them", () =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const remote = FakeRemote.make()
      const approvalId = yield* withApprovals(current, db, request(refundOf(current, remote).call(large)))
      yield* withApprovals(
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
      yield* withApprovals(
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
