/** A person's decision outlives the code that asked for it, and can be withdrawn. */
import { Effect, Layer } from "effect"
import { Approvals, Reconciler, Verdict } from "effect-triage"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Cell, Rule } from "../cell.ts"
import { withoutApprovals } from "../entries/entry.ts"
import { pass } from "../time.ts"
import { cutOff, decide, deny, grant, PERSON, refund } from "./common.ts"

const askForApproval = ({ deploy, write, ask }: Cell) => {
  deploy(write("refund", { needsApproval: true }))
  return ask(refund)
}

export const decisions: ReadonlyArray<Rule> = [
  {
    name: "a denial outlives a deploy that has removed needsApproval",
    deploys: true,
    *check(cell) {
      const { deploy, write, ask, goOn, expectHeard, expectLedger } = cell
      const first = yield* askForApproval(cell)
      yield* deny
      deploy(write("refund"))
      expectHeard(yield* goOn(first, refund), "approval_denied")
      expectHeard(yield* ask(refund), "approval_denied")
      yield* expectLedger()
    }
  },
  {
    name: "an open request outlives a deploy that has removed needsApproval",
    deploys: true,
    *check(cell) {
      const { deploy, write, ask, goOn, expectHeard, expectLedger } = cell
      const first = yield* askForApproval(cell)
      deploy(write("refund"))
      expectHeard(yield* ask(refund), "approval_required")
      yield* expectLedger()
      yield* grant
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a call that waited for a grant is not sent after a deploy that has removed Approvals",
    needs: ["resume"],
    deploys: true,
    *check(cell) {
      const first = yield* askForApproval(cell)
      cell.deploy(cell.write("refund"))
      expect((yield* withoutApprovals(cell.goOn(first))).heard).not.toEqual(["ok"])
      yield* cell.expectLedger()
    }
  },
  {
    name: "nothing is sent under a grant that was withdrawn",
    *check(cell) {
      const { ask, expectHeard, expectLedger } = cell
      const first = yield* askForApproval(cell)
      yield* Approvals.withdraw((yield* grant).approvalId, PERSON)
      if (first.resume) expectHeard(yield* first.resume, "approval_denied")
      expectHeard(yield* ask(refund), "approval_required")
      yield* expectLedger()
    }
  },
  {
    name: "a grant whose send was refused can still be withdrawn",
    refuses: true,
    *check(cell) {
      const { bank, ask, goOn, expectHeard, expectLedger } = cell
      const first = yield* askForApproval(cell)
      const { approvalId } = yield* grant
      bank.plan("refund", ...always("busy"))
      const second = yield* goOn(first, refund)
      expect(bank.requests).not.toEqual([])
      yield* Approvals.withdraw(approvalId, PERSON)
      bank.plan("refund")
      yield* goOn(second, refund)
      expectHeard(yield* ask(refund), "approval_required")
      yield* expectLedger()
    }
  },
  {
    name: "a grant that is withdrawn after its write was ruled out stays withdrawn across a deploy",
    needs: ["resume", "doubt"],
    deploys: true,
    *check(cell) {
      const { deploy, write, bank, goOn, expectLedger } = cell
      const first = yield* askForApproval(cell)
      const { approvalId } = yield* grant
      cutOff(cell, "lose-request")
      const second = yield* goOn(first)
      yield* decide(Verdict.notApplied)
      yield* Approvals.withdraw(approvalId, PERSON)
      bank.plan("refund")
      deploy(write("refund"))
      yield* goOn(second)
      yield* expectLedger()
    }
  },
  {
    name: "a withdrawal that comes after the write was made says that it is too late",
    *check(cell) {
      const first = yield* askForApproval(cell)
      const { approvalId } = yield* grant
      yield* cell.goOn(first, refund)
      expect(yield* Effect.isFailure(Approvals.withdraw(approvalId, PERSON))).toBe(true)
      yield* cell.expectLedger("refund A 100")
    }
  },
  {
    name: "a withdrawal does not succeed while a refusal may hide the send",
    needs: ["verify"],
    *check(cell) {
      const first = yield* askForApproval(cell)
      const { approvalId } = yield* grant
      cell.bank.plan("refund", "hidden-401")
      cell.bank.status.isDown = true
      yield* cell.goOn(first, refund)
      expect(yield* Effect.isFailure(Approvals.withdraw(approvalId, PERSON))).toBe(true)
      yield* cell.expectLedger("refund A 100")
    }
  },
  {
    name: "a granted call that is yellow at first is made once in the end",
    refuses: true,
    needs: ["keepsTrying"],
    *check(cell) {
      const { bank, goOn, expectHeard, expectLedger } = cell
      const first = yield* askForApproval(cell)
      yield* grant
      bank.plan("refund", ...always("busy"))
      const second = yield* goOn(first)
      expect([bank.requests.length > 0, second.resume !== undefined]).toEqual([true, true])
      bank.plan("refund")
      expectHeard(yield* goOn(second), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "the reconciler makes a granted call once, and whoever waited gets its result",
    needs: ["ownCall"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      const tool = write("refund", { needsApproval: true })
      deploy(tool)
      const first = yield* ask(refund)
      yield* grant
      const reconciler = Reconciler.layer({ tools: [tool], sendApproved: true, interval: "1 second" })
      yield* Effect.scoped(Effect.andThen(Layer.build(reconciler), pass("3 seconds")))
      yield* expectLedger("refund A 100")
      if (first.resume) expectHeard(yield* first.resume, "ok")
      yield* expectLedger("refund A 100")
    }
  }
]
