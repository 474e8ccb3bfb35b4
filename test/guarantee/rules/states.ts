/** A write that sets a state is safe to repeat, and wrong to replay. */
import { Confirmations, Writes } from "effect-triage"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Rule } from "../cell.ts"
import { call, grant } from "./common.ts"

const [close, reopen] = [call("close"), call("reopen")]

export const states: ReadonlyArray<Rule> = [
  {
    name: "close, reopen and close again are three changes",
    needs: ["repeats"],
    *check({ deploy, write, ask, expectHeard, expectLedger }) {
      deploy(write("close"), write("reopen"))
      expectHeard(yield* ask(close, reopen, close), "ok", "ok", "ok")
      yield* expectLedger("close A 100", "reopen A 100", "close A 100")
    }
  },
  {
    name: "a lost request to set a state is sent again under its key",
    needs: ["repeats"],
    *check({ deploy, write, bank, ask, expectHeard, expectLedger }) {
      deploy(write("close"))
      bank.plan("close", "lose-request")
      expectHeard(yield* ask(close), "ok")
      expect(bank.requests).toMatchObject([{}, { idempotencyKey: bank.requests[0]!.idempotencyKey }])
      yield* expectLedger("close A 100")
    }
  },
  {
    name: "a state that may have been set is never red, calls no person and holds no run",
    needs: ["repeats"],
    *check({ deploy, write, bank, ask, expectHeard }) {
      deploy(write("close"), write("label"))
      bank.plan("close", ...always("lose-reply"))
      expectHeard(yield* ask(close, call("label")), "network", "ok")
      expect(yield* Confirmations.pending()).toEqual([])
      expect(yield* Writes.list({ tool: "close" })).toMatchObject([{ status: "unconfirmed" }])
    }
  },
  {
    name: "a grant to set a state is for one call",
    needs: ["repeats"],
    *check({ deploy, write, ask, goOn, expectHeard, expectLedger }) {
      deploy(write("close", { needsApproval: true }))
      const first = yield* ask(close)
      yield* grant
      expectHeard(yield* goOn(first, close), "ok")
      expectHeard(yield* ask(close), "approval_required")
      yield* expectLedger("close A 100")
    }
  }
]
