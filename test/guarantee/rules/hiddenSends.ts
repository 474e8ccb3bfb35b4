/** A client's own retry can be refused after its first request has landed. `settleAfter` covers that hidden send. */
import { Effect } from "effect"
import { Tool } from "effect-triage"
import { always } from "../bank.ts"
import type { Rule } from "../cell.ts"
import type { Write } from "../kinds.ts"
import { described, key, SETTLE_AFTER, verifiedWrite } from "../kinds.ts"
import { pass } from "../time.ts"
import { call, refund } from "./common.ts"

const LAG = 4000

export const hiddenSends: ReadonlyArray<Rule> = [
  ...(["hidden-429", "hidden-401"] as const).map((fault): Rule => ({
    name: `a send that is hidden behind a ${fault.slice(-3)} is not repeated while verify lags`,
    needs: ["verify"],
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("refund"))
      bank.plan("refund", fault)
      bank.status.lag = LAG
      const first = yield* ask(refund)
      yield* ask(refund)
      yield* pass(SETTLE_AFTER)
      expectHeard(yield* goOn(first, refund), "ok")
      yield* expectLedger("refund A 100")
    }
  })),
  {
    name: "a sequence does not fall back to a write while a refusal may hide a send",
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      const [first, fallback] = [verifiedWrite(bank, "refund", {}), write("credit")]
      const run: Write["call"] = (order) => Effect.catch(first.call(order), () => fallback.call(order))
      deploy(Tool.sequence({ ...described("compensate"), run }))
      bank.plan("refund", "hidden-401")
      bank.status.lag = LAG
      const answer = yield* ask(call("compensate"))
      yield* pass(SETTLE_AFTER)
      expectHeard(yield* goOn(answer, call("compensate")), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a sequence with a key falls back once the refusal is confirmed, and does not send the refused write again",
    *check({ deploy, write, bank, ask, goOn, expectHeard, expectLedger }) {
      const [first, fallback] = [verifiedWrite(bank, "refund", {}), write("credit")]
      const run: Write["call"] = (order) => Effect.catch(first.call(order), () => fallback.call(order))
      deploy(Tool.sequence({ ...described("compensate"), key, run }))
      bank.plan("refund", ...always("inferred-401"))
      const answer = yield* ask(call("compensate"))
      yield* expectLedger()
      yield* pass(SETTLE_AFTER)
      expectHeard(yield* goOn(answer, call("compensate")), "ok")
      yield* expectLedger("credit A 100")
    }
  }
]
