import { fork } from "node:child_process"
import { once } from "node:events"
import { Effect, Layer } from "effect"
import { Approvals, Confirmations, Reconciler } from "effect-triage"
import { expect, it } from "vitest"
import { startBank } from "../../../examples/support/bank.ts"
import { readApprovals } from "../../../src/operations/stored.ts"
import { cli } from "../../cli/support.ts"
import { bundled } from "../../support/bundle.ts"
import { describeOnBoth } from "../../support/postgresAndSqlite.ts"
import { applicationAt, eventually, guardedRefund } from "./application.ts"

const startProcess = Effect.fnUntraced(function* (db: string, bank: string) {
  const program = yield* Effect.promise(() => bundled(new URL("worker.ts", import.meta.url)))
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(program, [db, bank], { execArgv: ["--no-warnings"] })),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  const closed = once(child, "close")
  const answer = Effect.promise(() => Promise.race([once(child, "message"), closed]))
  yield* answer
  return {
    refund: (cents: number) =>
      Effect.suspend(() => (child.send(cents), Effect.map(answer, ([ends]): Array<string> => ends))),
    kill: Effect.promise(() => (child.kill("SIGKILL"), closed))
  }
})

describeOnBoth("a refund that needs approval", ({ fresh }) => {
  it("waits across a restart, and is sent once as granted, however many processes race", { timeout: 180_000 }, () =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const bank = yield* startBank()
      const start = startProcess(db, bank.url)
      const exitOf = (...args: Array<string>) =>
        Effect.promise(async () => (await cli([...args, "-y", "--db", db])).code)
      const [first, ...others] = yield* Effect.all([start, start, start], { concurrency: 3 })
      /** The different ways in which ten racing calls, in two processes, ended. */
      const race = (cents: number) =>
        Effect.map(
          Effect.forEach(others, ({ refund }) => refund(cents), { concurrency: 2 }),
          (ends) => [...new Set(ends.flat())]
        )

      const [asked = ""] = yield* first.refund(15_000)
      yield* first.kill
      expect([yield* race(15_000), asked]).toEqual([[asked], expect.stringMatching(/^approval_required /)])
      const firstId = asked.split(" ")[1]!
      expect(yield* exitOf("approve", firstId)).toBe(0)

      // The model changes the amount after the grant.
      const [askedAgain = "", ...different] = yield* race(90_000)
      const [code, secondId = ""] = askedAgain.split(" ")
      expect([code, different, secondId === firstId]).toEqual(["approval_required", [], false])
      expect([yield* exitOf("approve", firstId), yield* race(90_000), bank.ledger]).toEqual([4, [askedAgain], []])

      expect([yield* exitOf("approve", secondId, "--by", "finance"), yield* exitOf("deny", secondId)]).toEqual([0, 4])
      expect([yield* race(90_000), yield* race(90_000), yield* race(15_000)]).toEqual([
        ["R-1"],
        ["R-1"],
        ["key_conflict"]
      ])
      expect([yield* exitOf("approve", secondId), bank.ledger]).toMatchObject([4, [{ cents: 90_000 }]])

      const history = yield* Effect.provide(Confirmations.history(secondId.slice(0, 32)), applicationAt(db))
      expect(history.map(({ event }) => event)).toEqual([
        "approval_requested",
        "approval_granted",
        "approval_withdrawn",
        "approval_requested",
        "approval_granted",
        "claimed",
        "succeeded"
      ])
    }).pipe(Effect.scoped, Effect.runPromise)
  )

  it("is reported after a restart, and not again after the next", () =>
    Effect.gen(function* () {
      const application = Effect.provide(applicationAt(yield* Effect.promise(fresh)))
      const refund = guardedRefund(yield* startBank())
      const heard: Array<string> = []
      const onNeedsApproval = ({ key }: Approvals.PendingApproval) => Effect.sync(() => heard.push(key))
      for (const orderId of ["A-1", "A-2"]) {
        const { approvalId } = (yield* application(Effect.flip(refund.call({ orderId, cents: 15_000 })))) as {
          approvalId: string
        }
        yield* Effect.gen(function* () {
          yield* Layer.build(Reconciler.layer({ tools: [refund], interval: 20, onNeedsApproval }))
          yield* eventually(() => heard.includes(orderId))
          const sent = Effect.map(readApprovals(approvalId.slice(0, 32)), (record) => record?.notice?.sent === true)
          yield* Effect.repeat(Effect.delay(sent, 10), { until: (done) => done })
        }).pipe(Effect.scoped, application)
      }
      expect(heard).toEqual(["A-1", "A-2"])
    }).pipe(Effect.scoped, Effect.runPromise))
})
