/** A freeze stops new sends, and nothing else. */
import { Effect } from "effect"
import { Approvals, Writes } from "effect-triage"
import type { IdempotencyStore } from "effect-triage"
import { expect } from "vitest"
import type { Rule } from "../cell.ts"
import { SCOPE } from "../entries/entry.ts"
import { credit, grant, PERSON, refund } from "./common.ts"

const target = { scope: SCOPE, tool: "refund" }

const [freeze, unfreeze] = [Writes.freeze(target, PERSON), Writes.unfreeze(target, PERSON)]

export const freezes: ReadonlyArray<Rule> = [
  {
    name: "a frozen write is not sent until the freeze is lifted, and other tools go on",
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund"), write("credit"))
      yield* freeze
      const first = yield* ask(refund)
      expectHeard(first, "frozen")
      expectHeard(yield* ask(credit), "ok")
      yield* unfreeze
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("credit A 100", "refund A 100")
    }
  },
  {
    name: "a frozen write asks nobody for approval",
    *check({ deploy, write, ask, expectHeard }) {
      deploy(write("refund", { needsApproval: true }))
      yield* freeze
      expectHeard(yield* ask(refund), "frozen")
      expect(yield* Approvals.pending()).toEqual([])
    }
  },
  {
    name: "a granted write waits for a freeze, and is then made",
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund", { needsApproval: true }))
      const first = yield* ask(refund)
      yield* Effect.andThen(freeze, grant)
      const second = yield* goOn(first, refund)
      yield* expectLedger()
      yield* unfreeze
      expectHeard(yield* goOn(second, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a replay goes on during a freeze",
    needs: ["key"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      yield* ask(refund)
      yield* freeze
      expectHeard(yield* ask(refund), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a freeze that begins between two attempts stops the second",
    needs: ["retries"],
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", "busy")
      const services = yield* Effect.context<IdempotencyStore.IdempotencyStore>()
      yield* Effect.forkChild(Effect.delay(Effect.provide(freeze, services), 100), { startImmediately: true })
      expectHeard(yield* ask(refund), "frozen")
      expect(bank.requests).toHaveLength(1)
      yield* expectLedger()
    }
  }
]
