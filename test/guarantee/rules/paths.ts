/** A sequence takes one path, however often it is run. */
import { Clock, Effect } from "effect"
import { IdempotencyStore, Tool, Verdict, Writes } from "effect-triage"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Cell, Rule } from "../cell.ts"
import type { Write } from "../kinds.ts"
import { described, key, plainWrite } from "../kinds.ts"
import { call, cutOff, decide, grant } from "./common.ts"

const compensate = call("compensate")

const refundOrElseCredit = ({ write }: Cell): Write["call"] => {
  const [refund, credit] = [write("refund"), write("credit")]
  return (order) => Effect.catch(refund.call(order), () => credit.call(order))
}

/** A sequence with no key, which makes `steps` and then waits for a person to approve an email. */
const thenEmail = ({ bank }: Cell, steps: Write["call"]) => {
  const email = plainWrite(bank, "email", { needsApproval: true })
  return Tool.sequence({ ...described("compensate"), run: (order) => Effect.andThen(steps(order), email.call(order)) })
}

export const paths: ReadonlyArray<Rule> = [
  {
    name: "a sequence with a key that has fallen back does not make the step that it passed over",
    refuses: true,
    needs: ["key"],
    *check(cell) {
      const { deploy, bank, ask, expectHeard, expectLedger } = cell
      deploy(Tool.sequence({ ...described("compensate"), key, run: refundOrElseCredit(cell) }))
      bank.plan("refund", ...always("busy"))
      expectHeard(yield* ask(compensate), "ok")
      bank.plan("refund")
      expectHeard(yield* ask(compensate), "ok")
      yield* expectLedger("credit A 100")
      expect((yield* Writes.list()).map(({ tool }) => tool).sort()).toEqual(["credit", "refund"])
    }
  },
  {
    name: "a sequence with a key cannot take the other branch when it is run again",
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      let chosen = write("credit")
      deploy(Tool.sequence({ ...described("compensate"), key, run: (order) => chosen.call(order) }))
      expectHeard(yield* ask(compensate), "ok")
      chosen = write("refund")
      expect((yield* ask(compensate)).heard).not.toEqual(["ok"])
      yield* expectLedger("credit A 100")
    }
  },
  {
    name: "a sequence with a key stays in doubt when it is run again and leaves out its step in doubt",
    needs: ["doubt"],
    *check(cell) {
      const { deploy, write, ask, goOn, expectHeard, expectLedger } = cell
      let chosen = write("refund")
      deploy(Tool.sequence({ ...described("compensate"), key, run: (order) => chosen.call(order) }))
      cutOff(cell, "lose-reply")
      const first = yield* ask(compensate)
      chosen = write("credit")
      expectHeard(yield* ask(compensate), "dangerous_write")
      expectHeard(yield* goOn(first, compensate), "dangerous_write")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a sequence in doubt cannot take the other branch after its path has been pruned",
    needs: ["doubt", "resume"],
    *check(cell) {
      const { deploy, write, ask, goOn, expectLedger } = cell
      let chosen = write("refund")
      deploy(Tool.sequence({ ...described("compensate"), run: (order) => chosen.call(order) }))
      cutOff(cell, "lose-reply")
      const first = yield* ask(compensate)
      const store = yield* IdempotencyStore.IdempotencyStore
      yield* store.prune((yield* Clock.currentTimeMillis) + 1)
      chosen = write("credit")
      yield* decide(Verdict.applied({ receipt: "R-1" }))
      expect((yield* goOn(first)).heard).not.toEqual(["ok"])
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a sequence with no key that has fallen back keeps its path when the library goes on with it",
    refuses: true,
    needs: ["resume"],
    *check(cell) {
      const { deploy, bank, ask, goOn, expectHeard, expectLedger } = cell
      deploy(thenEmail(cell, refundOrElseCredit(cell)))
      bank.plan("refund", ...always("busy"))
      const first = yield* ask(compensate)
      bank.plan("refund")
      yield* grant
      expectHeard(yield* goOn(first), "ok")
      yield* expectLedger("credit A 100", "email A 100")
    }
  },
  {
    name: "a sequence with no key cannot take the other branch when the library goes on with it",
    needs: ["resume"],
    *check(cell) {
      let chosen = cell.write("credit")
      cell.deploy(thenEmail(cell, (order) => chosen.call(order)))
      const first = yield* cell.ask(compensate)
      chosen = cell.write("refund")
      yield* grant
      yield* cell.goOn(first)
      expect((yield* cell.bank.ledger).filter((change) => !change.startsWith("email"))).toEqual(["credit A 100"])
    }
  },
  {
    name: "a sequence that waits does not repeat a step whose record has been pruned",
    needs: ["resume"],
    *check(cell) {
      const { deploy, write, ask, goOn, expectHeard, expectLedger } = cell
      deploy(thenEmail(cell, write("refund").call))
      const first = yield* ask(compensate)
      const store = yield* IdempotencyStore.IdempotencyStore
      yield* store.prune((yield* Clock.currentTimeMillis) + 1)
      expect(yield* Writes.list()).toEqual([])
      yield* grant
      expectHeard(yield* goOn(first), "ok")
      yield* expectLedger("refund A 100", "email A 100")
    }
  }
]
