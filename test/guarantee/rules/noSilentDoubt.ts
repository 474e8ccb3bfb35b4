/** The second promise: a success means that the write happened, a refusal that it did not, and all else is red. */
import { Effect } from "effect"
import { Confirmations, IdempotencyStore, TransientError, Verdict } from "effect-triage"
import { expect } from "vitest"
import { always, RECEIPT } from "../bank.ts"
import type { Rule } from "../cell.ts"
import { cutOff, decide, refund, theDoubt } from "./common.ts"

const refusals = [
  ["refuse", "an orange", "business_reject"],
  ["busy", "a yellow", "rate_limited"]
] as const

export const noSilentDoubt: ReadonlyArray<Rule> = [
  ...refusals.map(([fault, colour, code]): Rule => ({
    name: `after ${colour} error nothing has changed, and the write can be asked for again`,
    refuses: true,
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", ...always(fault))
      expectHeard(yield* ask(refund), code)
      yield* expectLedger()
      expect(yield* Confirmations.pending()).toEqual([])
      bank.plan("refund")
      expectHeard(yield* ask(refund), "ok")
      yield* expectLedger("refund A 100")
    }
  })),
  {
    name: "a lost reply is red, and stays listed until a person settles it",
    needs: ["doubt"],
    *check(cell) {
      const { deploy, write, ask, goOn, expectHeard, expectLedger } = cell
      deploy(write("refund"))
      cutOff(cell, "lose-reply")
      const first = yield* ask(refund)
      expectHeard(first, "dangerous_write")
      expect(yield* theDoubt).toMatchObject({ tool: "refund", key: "A", params: refund.arguments })
      yield* decide(Verdict.applied(RECEIPT))
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a lost reply is a success if verify finds the write",
    needs: ["verify"],
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", "lose-reply")
      expectHeard(yield* ask(refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "nothing is sent while the store is down",
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund"))
      const store = yield* IdempotencyStore.IdempotencyStore
      const working = { ...store }
      const fail = () => Effect.fail(new TransientError({ code: "store_unavailable", message: "It is down." }))
      // `SqlStore.write` knows its store by identity, so a copy would not do.
      Object.assign(store, { read: fail, insert: fail, compareAndSet: fail })
      const first = yield* ask(refund)
      expectHeard(first, "store_unavailable")
      expect(bank.requests).toEqual([])
      Object.assign(store, working)
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a check that refuses keeps the write from being sent",
    *check({ deploy, write, bank, ask, expectHeard }) {
      deploy(write("refund", { check: () => Effect.succeed(false) }))
      expectHeard(yield* ask(refund), "business_reject")
      expect(bank.requests).toEqual([])
    }
  }
]
