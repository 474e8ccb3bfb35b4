/** The code of a call that waited for approval may choose another write when it runs again. */
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Tool, Verdict } from "effect-triage"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Cell, Rule } from "../cell.ts"
import { SCOPE, withoutApprovals } from "../entries/entry.ts"
import type { Write } from "../kinds.ts"
import { described } from "../kinds.ts"
import { decide, deny, grant, PERSON, refund } from "./common.ts"

type Around = (inner: Write, call: Write["call"]) => Write

const wrapper: Around = (inner, call) => ({ ...inner, call })

const sequence: Around = (_inner, run) => Tool.sequence({ ...described("refund"), run })

const forOrder = (around: Around, orderId: string, inner: Write) =>
  around(inner, (order) => inner.call({ ...order, orderId }))

/** Asks for approval of order A. Then a deploy changes the code to order B, and removes needsApproval. */
const waitThroughDeploy = Effect.fnUntraced(function* <E, R>(
  { deploy, write, ask }: Cell,
  around: Around,
  meanwhile: (tool: Write) => Effect.Effect<unknown, E, R>
) {
  const before = forOrder(around, "A", write("refund", { needsApproval: true }))
  deploy(before)
  const answer = yield* ask(refund)
  yield* meanwhile(before)
  deploy(forOrder(around, "B", write("refund")))
  return answer
})

const refusals = {
  "left to expire": TestClock.adjust("25 hours"),
  denied: Effect.asVoid(deny),
  withdrawn: Effect.asVoid(Effect.flatMap(grant, ({ approvalId }) => Approvals.withdraw(approvalId, PERSON)))
}

const rulesFor = (name: string, around: Around): ReadonlyArray<Rule> => [
  ...Object.entries(refusals).map(([refusal, refuse]): Rule => ({
    name: `${name} whose request was ${refusal} makes no other write in its place`,
    needs: ["resume"],
    deploys: true,
    *check(cell) {
      const first = yield* waitThroughDeploy(cell, around, () => refuse)
      cell.expectHeard(yield* cell.goOn(first), "approval_denied")
      yield* cell.expectLedger()
    }
  })),
  {
    name: `${name} whose approved write another call has sent makes no other write in its place`,
    needs: ["resume"],
    deploys: true,
    *check(cell) {
      const sendElsewhere = (tool: Write) =>
        Effect.andThen(grant, Tool.withScope(tool.call({ orderId: "A", cents: 100 }), SCOPE))
      const first = yield* waitThroughDeploy(cell, around, sendElsewhere)
      cell.expectHeard(yield* cell.goOn(first), "key_conflict")
      yield* cell.expectLedger("refund A 100")
    }
  },
  {
    name: `${name} that waited makes no other write in its place once Approvals is gone`,
    needs: ["resume"],
    deploys: true,
    *check(cell) {
      const first = yield* waitThroughDeploy(cell, around, () => Effect.void)
      expect((yield* withoutApprovals(cell.goOn(first))).heard).not.toEqual(["ok"])
      yield* cell.expectLedger()
    }
  },
  {
    name: `${name} still honours a denial after its fallback was in doubt`,
    needs: ["resume", "doubt"],
    deploys: true,
    *check({ deploy, write, bank, ask, goOn }) {
      const orCredit = (orderId: string, inner: Write) =>
        around(inner, (order) => Effect.catch(inner.call({ ...order, orderId }), () => write("credit").call(order)))
      deploy(orCredit("A", write("refund", { needsApproval: true })))
      const first = yield* ask(refund)
      yield* deny
      bank.plan("credit", ...always("lose-request"))
      bank.status.isDown = true
      const second = yield* goOn(first)
      yield* decide(Verdict.notApplied)
      bank.plan("credit")
      deploy(orCredit("B", write("refund")))
      yield* goOn(second)
      expect(yield* bank.ledger).not.toContain("refund B 100")
    }
  },
  {
    name: `${name} goes on after a denial that it catches, though a parallel step comes first this time`,
    needs: ["resume"],
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      const [asking, credit] = [write("refund", { needsApproval: true }), write("credit")]
      let delays = { refund: 0, credit: 100 }
      const both: Write["call"] = (order) => {
        const refunded = Effect.catchIf(
          Effect.delay(asking.call(order), delays.refund),
          ({ code }) => code === "approval_denied",
          () => Effect.succeed("Denied")
        )
        const credited = Effect.delay(credit.call(order), delays.credit)
        return Effect.as(Effect.all([refunded, credited], { concurrency: 2 }), "Both")
      }
      deploy(around(asking, both))
      const first = yield* ask(refund)
      delays = { refund: 100, credit: 0 }
      yield* deny
      expectHeard(yield* goOn(first), "ok")
      yield* expectLedger("credit A 100")
    }
  }
]

export const replacements: ReadonlyArray<Rule> = [
  ...rulesFor("a wrapper", wrapper),
  ...rulesFor("a sequence", sequence)
]
