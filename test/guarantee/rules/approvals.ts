/** The third promise: what needs approval is sent only as approved, and occurrences land in order. */
import { Effect } from "effect"
import { Approvals, Tool } from "effect-triage"
import { expect } from "vitest"
import type { Rule } from "../cell.ts"
import type { Write } from "../kinds.ts"
import { described, key } from "../kinds.ts"
import { call, deny, grant, PERSON, refund } from "./common.ts"

const occurrence = (n: number) => ({ ...refund, arguments: { ...refund.arguments, cents: n, occurrence: n } })

export const approvals: ReadonlyArray<Rule> = [
  {
    name: "a write that needs approval is sent only once it is granted",
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund", { needsApproval: true }))
      const first = yield* ask(refund)
      expectHeard(first, "approval_required")
      const second = yield* goOn(first, refund)
      expectHeard(second, "approval_required")
      expect(bank.requests).toEqual([])
      yield* grant
      expectHeard(yield* goOn(second, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a grant does not cover other parameters",
    needs: ["leavesGrants"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("refund", { needsApproval: true }))
      yield* ask(refund)
      yield* grant
      expectHeard(yield* ask(call("refund", "A", 9000)), "approval_required")
      yield* expectLedger()
    }
  },
  {
    name: "a step that waited is sent as it was approved, though its sequence computes other parameters each time",
    needs: ["resume", "key"],
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      const step = write("refund", { needsApproval: true })
      let cents = 1
      deploy(Tool.sequence({ ...described("settle"), run: (order) => step.call({ ...order, cents: cents++ }) }))
      const first = yield* ask(call("settle"))
      expect(yield* grant).toMatchObject({ params: { cents: 1 } })
      expectHeard(yield* goOn(first), "ok")
      yield* expectLedger("refund A 1")
    }
  },
  {
    name: "parallel steps that each need approval are each made once",
    *check({ deploy, write, bank, ask, goOn, expectHeard }) {
      const steps = ["credit", "refund"].map((name) => write(name, { needsApproval: true }))
      const run: Write["call"] = (order) =>
        Effect.as(
          Effect.forEach(steps, (step) => step.call(order), { concurrency: 2 }),
          "Both"
        )
      deploy(Tool.sequence({ ...described("settle"), key, run }))
      let answer = yield* ask(call("settle"))
      for (const _step of steps) {
        const requests = yield* Approvals.pending()
        for (const { approvalId } of requests) yield* Approvals.grant(approvalId, PERSON)
        if (requests.length > 0) answer = yield* goOn(answer, call("settle"))
      }
      expectHeard(answer, "ok")
      expect((yield* bank.ledger).sort()).toEqual(["credit A 100", "refund A 100"])
    }
  },
  {
    name: "a denied write is not sent",
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund", { needsApproval: true }))
      const first = yield* ask(refund)
      yield* deny
      expectHeard(yield* goOn(first, refund), "approval_denied")
      expectHeard(yield* ask(refund), "approval_denied")
      yield* expectLedger()
    }
  },
  {
    name: "an occurrence is sent only after the one before it, and only once",
    needs: ["occurrences"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("refund", { maxOccurrences: 3 }))
      expectHeard(yield* ask(occurrence(2)), "invalid_param")
      expectHeard(yield* ask(occurrence(1), occurrence(2)), "ok", "ok")
      expectHeard(yield* ask(occurrence(2)), "ok")
      yield* expectLedger("refund A 1", "refund A 2")
    }
  }
]
