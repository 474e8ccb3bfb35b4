/** A workflow's step is made as it was first asked for, and the workflow goes on only once it knows what happened. */
import { Effect, Schema } from "effect"
import { Confirmations } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { expect } from "vitest"
import type { Rule } from "../cell.ts"
import { runWorkflow } from "../entries/workflows.ts"
import type { Write } from "../kinds.ts"
import { grant, inScope, refund } from "./common.ts"

const order = refund.arguments

export const steps: ReadonlyArray<Rule> = [
  {
    name: "a workflow does not pay another way while a refusal may hide a send",
    needs: ["steps", "verify"],
    *check({ write, bank, goOn, expectHeard, expectLedger }) {
      bank.plan("refund", "hidden-401")
      bank.status.lag = 4000
      const step = (name: string) => Durable.call(write(name), order, inScope)
      const first = yield* runWorkflow(
        Effect.as(
          Effect.catch(step("refund"), () => step("credit")),
          ["ok"]
        )
      )
      expectHeard(yield* goOn(first), "ok")
      yield* expectLedger("refund A 100")
    }
  },
  {
    name: "a workflow goes on though its replay computes other parameters for a step that was made",
    needs: ["steps"],
    deploys: true,
    *check({ write, goOn, expectHeard, expectLedger }) {
      let cents = 0
      const body = Effect.gen(function* () {
        yield* Durable.call(write("reserve"), order, { ...inScope, undo: () => write("release").call(order) })
        yield* Durable.call(write("charge"), { ...order, cents: ++cents }, inScope)
        yield* Durable.call(write("ship", { needsApproval: true }), { ...order, cents }, inScope)
        return ["ok"]
      })
      const first = yield* runWorkflow(body)
      yield* grant
      expectHeard(yield* goOn(first), "ok")
      expect(cents).toBeGreaterThan(1)
      yield* expectLedger("reserve A 100", "charge A 1", "ship A 1")
    }
  },
  {
    name: "a stored result that no longer fits its tool parks the workflow for a person, and undoes nothing",
    needs: ["steps"],
    deploys: true,
    *check({ write, goOn, expectHeard, expectLedger }) {
      let charge = write("charge")
      const body = Effect.gen(function* () {
        yield* Durable.call(write("reserve"), order, { ...inScope, undo: () => write("release").call(order) })
        yield* Durable.call(charge, order, inScope)
        yield* Durable.call(write("ship", { needsApproval: true }), order, inScope)
        return ["ok"]
      })
      const first = yield* runWorkflow(body)
      charge = { ...charge, success: Schema.String.check(Schema.isMinLength(50)) } satisfies Write
      yield* grant
      const second = yield* goOn(first)
      expect(yield* Confirmations.pending()).toMatchObject([{ tool: "workflow step charge" }])
      yield* expectLedger("reserve A 100", "charge A 100")
      charge = write("charge")
      expectHeard(yield* goOn(second), "ok")
      yield* expectLedger("reserve A 100", "charge A 100", "ship A 100")
    }
  }
]
