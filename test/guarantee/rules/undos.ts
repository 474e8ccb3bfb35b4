/** When a workflow fails, each of its steps is undone once, or a person is told that it stands. */
import { Effect, Schema } from "effect"
import { DurableDeferred } from "effect/workflow"
import { Confirmations, IdempotencyStore, PermanentError, Tool, TransientError, Verdict, Writes } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Cell, Rule } from "../cell.ts"
import { SCOPE } from "../entries/entry.ts"
import { runWorkflow } from "../entries/workflows.ts"
import type { Gates } from "../kinds.ts"
import { toTheEnd } from "../time.ts"
import { cutOff, decide, grant, inScope, PERSON, refund, theDoubt } from "./common.ts"

const order = refund.arguments

const fail = Effect.fail(new PermanentError({ code: "business_reject", message: "It cannot be shipped." }))

const chargeWithRefund = ({ write }: Cell, gates?: Gates) =>
  Durable.call(write("charge"), order, { ...inScope, undo: () => write("refund", gates).call(order) })

const chargeThenFail = (cell: Cell, gates?: Gates) => runWorkflow(Effect.andThen(chargeWithRefund(cell, gates), fail))

const [charged, refunded] = ["charge A 100", "refund A 100"]

export const undos: ReadonlyArray<Rule> = [
  {
    name: "an undo waits for a freeze, for its approval and through a yellow failure, and is made once",
    needs: ["steps"],
    refuses: true,
    *check(cell) {
      const { bank, goOn, expectHeard, expectLedger } = cell
      yield* Writes.freeze({ tool: "refund" }, PERSON)
      const frozen = yield* chargeThenFail(cell, { needsApproval: true })
      yield* Writes.unfreeze({ tool: "refund" }, PERSON)
      const asking = yield* goOn(frozen)
      yield* expectLedger(charged)
      bank.plan("refund", "busy", "busy")
      yield* grant
      expectHeard(yield* goOn(asking), "business_reject")
      yield* expectLedger(charged, refunded)
      expect(yield* Confirmations.pending()).toEqual([])
    }
  },
  {
    name: "an undo in doubt is not sent again until it is ruled out",
    needs: ["steps", "doubt"],
    *check(cell) {
      cutOff(cell, "lose-request")
      const first = yield* chargeThenFail(cell)
      cell.bank.plan("refund")
      const second = yield* cell.goOn(first)
      yield* cell.expectLedger(charged)
      yield* decide(Verdict.notApplied)
      yield* cell.goOn(second)
      yield* cell.expectLedger(charged, refunded)
    }
  },
  {
    name: "an undo that is refused is listed for a person",
    needs: ["steps"],
    refuses: true,
    *check(cell) {
      cell.bank.plan("refund", ...always("refuse"))
      cell.expectHeard(yield* chargeThenFail(cell), "business_reject")
      expect(yield* theDoubt).toMatchObject({ tool: "refund", params: order })
      yield* cell.expectLedger(charged)
    }
  },
  {
    name: "an undo whose write had been made already does not count as done",
    needs: ["steps", "key"],
    *check(cell) {
      yield* toTheEnd(Tool.withScope(cell.write("refund").call(order), SCOPE))
      yield* chargeThenFail(cell)
      expect(yield* theDoubt).toMatchObject({ tool: "charge" })
      yield* cell.expectLedger(refunded, charged)
    }
  },
  {
    name: "a step whose result another execution was given is listed, and not undone",
    needs: ["steps", "key"],
    *check(cell) {
      const charge = chargeWithRefund(cell)
      const first = yield* runWorkflow(Effect.andThen(charge, Effect.delay(fail, "10 seconds")))
      cell.expectHeard(yield* runWorkflow(Effect.as(charge, ["ok"])), "ok")
      yield* cell.goOn(first)
      expect(yield* theDoubt).toMatchObject({ tool: "charge" })
      yield* cell.expectLedger(charged)
    }
  },
  {
    name: "a step whose success could not be recorded is verified, and then undone",
    needs: ["steps", "verify"],
    *check(cell) {
      const store = yield* IdempotencyStore.IdempotencyStore
      const { compareAndSet } = store
      const down = new TransientError({ code: "store_unavailable", message: "It is down." })
      Object.assign(store, { compareAndSet: () => Effect.fail(down) })
      const recover = Effect.sync(() => Object.assign(store, { compareAndSet }))
      let answer = yield* runWorkflow(chargeWithRefund(cell).pipe(Effect.andThen(recover), Effect.andThen(fail)))
      for (let looks = 0; looks < 4 && answer.resume; looks++) answer = yield* answer.resume
      yield* cell.expectLedger(charged, refunded)
    }
  },
  {
    name: "a step with an undo is not sent inside a race, where the undo would be lost",
    needs: ["steps"],
    *check(cell) {
      const effects = [chargeWithRefund(cell), Effect.delay(Effect.succeed("late"), "500 millis")] as const
      const race = DurableDeferred.raceAll({ name: "race", success: Schema.String, error: Schema.Any, effects })
      cell.expectHeard(yield* runWorkflow(Effect.map(Effect.orDie(race), (winner) => [winner])), "late")
      yield* cell.expectLedger()
    }
  }
]
