/** No write takes a total above its limit, unless a person has allowed it. */
import { Effect } from "effect"
import { Verdict, Writes } from "effect-triage"
import { expect } from "vitest"
import type { Order } from "../bank.ts"
import type { Rule } from "../cell.ts"
import { call, decide, grant, leaveInDoubt, refund } from "./common.ts"

const limit = { name: "goodwill", max: 150, window: "24 hours", amount: ({ cents }: Order) => cents } as const

const another = call("refund", "B")

export const spending: ReadonlyArray<Rule> = [
  {
    name: "of two writes that race for the last room under a limit, one is refused",
    *check({ deploy, write, bank, ask }) {
      deploy(write("refund", { spendingLimits: [limit] }))
      const answers = yield* Effect.all([ask(refund), ask(another)], { concurrency: 2 })
      expect(answers.flatMap(({ heard }) => heard).sort()).toEqual(["limit_exceeded", "ok"])
      expect([yield* bank.ledger, yield* Writes.spending()]).toMatchObject([{ length: 1 }, [{ used: 100 }]])
    }
  },
  {
    name: "a refusal and a replay cost nothing",
    refuses: true,
    needs: ["key"],
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      deploy(write("refund", { spendingLimits: [limit] }))
      bank.plan("refund", "refuse")
      expectHeard(yield* ask(another, refund, refund, call("refund", "C", 50)), "business_reject", "ok", "ok", "ok")
      yield* expectLedger("refund A 100", "refund C 50")
    }
  },
  {
    name: "a write that may have landed counts against its limit",
    needs: ["remote"],
    *check(cell) {
      const { ask, expectHeard, expectLedger } = cell
      yield* leaveInDoubt(cell, "lose-request", { spendingLimits: [limit] })
      expectHeard(yield* ask(another), "limit_exceeded")
      yield* expectLedger()
    }
  },
  {
    name: "a write that is ruled out gives its room back",
    needs: ["doubt"],
    *check(cell) {
      const { ask, goOn, expectHeard, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-request", { spendingLimits: [limit] })
      yield* decide(Verdict.notApplied)
      expectHeard(yield* ask(another), "ok")
      yield* goOn(first, refund)
      yield* expectLedger("refund B 100")
    }
  },
  {
    name: "a write over a limit that asks is sent only once it is granted",
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund", { spendingLimits: [{ ...limit, whenOver: "ask" }] }))
      const first = yield* ask(refund, another)
      expectHeard(first, "ok", "approval_required")
      yield* expectLedger("refund A 100")
      yield* grant
      expect((yield* goOn(first, another)).heard.at(-1)).toBe("ok")
      yield* expectLedger("refund A 100", "refund B 100")
    }
  }
]
