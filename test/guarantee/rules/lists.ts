/** People can read what was done, in the tool's own words. */
import { Writes } from "effect-triage"
import { expect } from "vitest"
import type { Order } from "../bank.ts"
import { always } from "../bank.ts"
import type { Rule } from "../cell.ts"
import { SCOPE } from "../entries/entry.ts"
import { call, cutOff, grant, PERSON, refund, theDoubt } from "./common.ts"

const summary = ({ orderId, cents }: Order) => `Refund ${cents} cents for ${orderId}`

const listed = { scope: SCOPE, tool: "refund", summary: "Refund 100 cents for A" }

export const lists: ReadonlyArray<Rule> = [
  {
    name: "a write's summary is in its request, and in the list with who approved it",
    *check({ deploy, write, ask, goOn }) {
      deploy(write("refund", { summary, needsApproval: true }))
      const first = yield* ask(refund)
      expect(yield* grant).toMatchObject(listed)
      yield* goOn(first, refund)
      expect(yield* Writes.list()).toMatchObject([{ ...listed, status: "applied", approvedBy: PERSON.by }])
    }
  },
  {
    name: "a write in doubt is listed with its summary",
    needs: ["doubt"],
    *check(cell) {
      cell.deploy(cell.write("refund", { summary }))
      cutOff(cell, "lose-reply")
      yield* cell.ask(refund)
      expect([yield* theDoubt, yield* Writes.list()]).toMatchObject([listed, [{ ...listed, status: "in-doubt" }]])
    }
  },
  {
    name: "the list calls applied only what the ledger has, even if a summary throws",
    refuses: true,
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      const broken = (): string => {
        throw new Error("A bug.")
      }
      deploy(write("refund", { summary }), write("credit", { summary: broken }))
      bank.plan("refund", ...always("refuse"))
      expectHeard(yield* ask(refund, call("credit")), "business_reject", "ok")
      expect(yield* Writes.list({ status: "applied" })).toMatchObject([{ tool: "credit" }])
      yield* expectLedger("credit A 100")
    }
  }
]
