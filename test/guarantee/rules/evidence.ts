/** Evidence that a write has landed is never dropped, and a report is about one job. */
import { Effect } from "effect"
import { Confirmations, Verdict } from "effect-triage"
import type { IdempotencyStore } from "effect-triage"
import { expect } from "vitest"
import { RECEIPT } from "../bank.ts"
import type { Rule } from "../cell.ts"
import { decide, leaveInDoubt, PERSON, refund, theDoubt } from "./common.ts"

const WEBHOOK = { by: "the bank's webhook" }

const ruleOutWithNewKey = Effect.flatMap(theDoubt, (write) =>
  Confirmations.resolve(write, Verdict.notApplied, { ...PERSON, newKey: true })
)

export const evidence: ReadonlyArray<Rule> = [
  {
    name: "a write that was ruled out is not sent again once a webhook says that it landed",
    needs: ["doubt"],
    *check(cell) {
      const { bank, ask, goOn, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-reply")
      yield* ruleOutWithNewKey
      yield* Confirmations.report(bank.requests[0]!, Verdict.applied(RECEIPT), WEBHOOK)
      yield* goOn(first, refund)
      yield* ask(refund)
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a status check that finds the write counts, though a person ruled the write out while it ran",
    needs: ["verify"],
    *check(cell) {
      const { bank, ask, goOn, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-reply")
      const services = yield* Effect.context<IdempotencyStore.IdempotencyStore>()
      Object.assign(bank.status, {
        isDown: false,
        meanwhile: Effect.orDie(Effect.provide(ruleOutWithNewKey, services))
      })
      yield* goOn(first, refund)
      yield* ask(refund)
      expect(yield* Confirmations.audit(bank.requests[0]!.writeId)).toMatchObject([{ verdict: "not-applied" }])
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a landing under an earlier key goes to a person, though the present claim has succeeded",
    needs: ["doubt"],
    *check(cell) {
      const { bank, ask, goOn, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-reply")
      yield* ruleOutWithNewKey
      yield* goOn(first, refund)
      yield* ask(refund)
      yield* Confirmations.report(bank.requests[0]!, Verdict.applied(RECEIPT), WEBHOOK)
      // The person was wrong, so the bank has paid twice. Somebody must hear of that.
      yield* expectLedger("refund A 100", "refund A 100")
      expect(yield* theDoubt).toMatchObject({ tool: "refund" })
    }
  },
  {
    name: "a report that an earlier job has failed does not free a write whose later job is running",
    needs: ["doubt"],
    *check(cell) {
      const { bank, ask, goOn, expectLedger } = cell
      const first = yield* leaveInDoubt(cell, "lose-request")
      bank.plan("refund", "start-job")
      yield* decide(Verdict.notApplied)
      yield* goOn(first, refund)
      const second = yield* ask(refund)
      const [earlierJob, laterJob] = [bank.requests[0]!, bank.requests.at(-1)!]
      expect(laterJob.idempotencyKey).toBe(earlierJob.idempotencyKey)
      expect(yield* Confirmations.report(earlierJob, Verdict.notApplied, WEBHOOK)).toBe("left_for_person")
      yield* goOn(second, refund)
      yield* ask(refund)
      yield* bank.finishJob(laterJob)
      yield* expectLedger("refund A 100")
    }
  }
]
