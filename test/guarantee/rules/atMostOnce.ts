/** The first promise: a write takes effect at most once. */
import { Effect } from "effect"
import { Verdict } from "effect-triage"
import { expect } from "vitest"
import type { Rule } from "../cell.ts"
import { SETTLE_AFTER } from "../kinds.ts"
import { pass } from "../time.ts"
import { call, decide, leaveInDoubt, refund } from "./common.ts"

export const atMostOnce: ReadonlyArray<Rule> = [
  {
    name: "a write that is asked for again, at once or later, is made once",
    needs: ["key"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      for (const answer of yield* Effect.all([ask(refund), ask(refund)], { concurrency: 2 })) expectHeard(answer, "ok")
      expectHeard(yield* ask(refund, call("refund", "B")), "ok", "ok")
      yield* expectLedger("refund A 100", "refund B 100")
    }
  },
  {
    name: "the same key with other parameters sends nothing",
    needs: ["key"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      yield* ask(refund)
      expectHeard(yield* ask(call("refund", "A", 99)), "key_conflict")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a write that may have landed is not made again, however late it is asked for",
    needs: ["doubt"],
    *check(cell) {
      const { ask, goOn, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-reply")
      yield* pass("1 minute")
      yield* goOn(first, refund)
      yield* ask(refund)
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a write that a person has ruled out is sent again, and made once",
    needs: ["doubt"],
    *check(cell) {
      const { ask, goOn, expectHeard, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-request")
      yield* expectLedger()
      yield* decide(Verdict.notApplied)
      yield* goOn(first, refund)
      expectHeard(yield* ask(refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a lost request is sent again under its own key, once absent has outlasted settleAfter",
    needs: ["verify"],
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", "lose-request")
      const first = yield* ask(refund)
      yield* pass(SETTLE_AFTER)
      yield* goOn(first, refund)
      expectHeard(yield* ask(refund), "ok")
      yield* expectLedger("refund A 100")
      expect(new Set(bank.requests.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1)
    }
  },
  {
    name: "absent frees nothing while a lagging verify may still show the write",
    needs: ["verify"],
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", "lose-reply")
      bank.status.lag = SETTLE_AFTER - 500
      const first = yield* ask(refund)
      yield* ask(refund)
      yield* pass(SETTLE_AFTER)
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  }
]
