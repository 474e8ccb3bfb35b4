/** A sequence that runs again, and does not reach the step that an earlier run left in doubt. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { Confirmations, IdempotencyStore, PermanentError, Toolbox, Verdict } from "effect-triage"
import { failureOf } from "../support/time.ts"
import { order, scenario, storeDown } from "../support/writes.ts"
import { again, counts, orElse, sequence, step } from "./pathsKit.ts"

const outOfStock = new PermanentError({ code: "business_reject", message: "Out of stock." })

const laterRuns = {
  "takes another branch": (other: ReturnType<typeof step>) => other.call(order),
  "fails before its first step": () => Effect.fail(outOfStock),
  "succeeds with no step": () => Effect.void
}

/** Its first run loses the reply to a refund. */
const changingItsMind = (later: (typeof laterRuns)[keyof typeof laterRuns], isKeyed: boolean) => {
  const [refund, other] = [step("refund", ["fail"]), step("replace")]
  let runs = 0
  const tool = sequence(() => (++runs === 1 ? refund.call(order) : later(other)), isKeyed)
  return { refund, other, tool }
}

for (const [name, later] of Object.entries(laterRuns)) {
  scenario(`a sequence with a key that then ${name} is still in doubt, and holds its run`, function* () {
    const { refund, other, tool } = changingItsMind(later, true)
    const first = yield* failureOf(tool.call(order))
    const results = yield* Toolbox.make(tool, other).executeAll([
      { name: "compensate", arguments: order },
      { name: "replace", arguments: order }
    ])
    expect(results).toMatchObject([
      { error_type: "dangerous_write", write_id: Object(first).writeId },
      { error_type: "cancelled" }
    ])
    expect([refund.remote.sends.length, other.remote.sends.length]).toEqual([1, 0])
  })

  scenario(`a call that is run again and ${name} is still in doubt after a prune`, function* () {
    const { refund, other, tool } = changingItsMind(later, false)
    const run = again(tool)
    const first = yield* failureOf(run)
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    expect(yield* failureOf(run)).toMatchObject({ _tag: "DangerousError", writeId: Object(first).writeId })
    expect([refund.remote.sends.length, other.remote.sends.length]).toEqual([1, 0])
  })
}

for (const [verdict, ending, replacements] of [
  [Verdict.applied({ receipt: "R-1" }), "Failure", 0],
  [Verdict.notApplied, "Success", 1]
] as const) {
  scenario(`after a prune, another branch is taken only if the doubt was ruled out: ${verdict._tag}`, function* () {
    const { other, tool } = changingItsMind(laterRuns["takes another branch"], false)
    const run = again(tool)
    yield* failureOf(run)
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    for (const write of yield* Confirmations.pending()) yield* Confirmations.resolve(write, verdict, { by: "on-call" })
    expect([(yield* Effect.result(run))._tag, yield* counts(other)]).toEqual([ending, [replacements]])
  })
}

scenario("a sequence that cannot read its path does not say that it only failed", function* () {
  const { tool } = changingItsMind(laterRuns["fails before its first step"], true)
  yield* failureOf(tool.call(order))
  const blind = Effect.updateService(tool.call(order), IdempotencyStore.IdempotencyStore, (store) => ({
    ...store,
    read: () => storeDown
  }))
  expect((yield* failureOf(blind)).code).toBe("store_unavailable")
})

scenario("a step whose place on the path could not be saved is passed over like any other refusal", function* () {
  const [refund, credit] = [step("refund"), step("credit")]
  const compensate = sequence(orElse(refund, credit))
  let inserts = 0
  const blinking = Effect.updateService(compensate.call(order), IdempotencyStore.IdempotencyStore, (store) => ({
    ...store,
    insert: (record) => (++inserts === 1 ? storeDown : store.insert(record))
  }))
  const receipt = yield* blinking
  expect([yield* compensate.call(order), yield* counts(refund, credit)]).toEqual([receipt, [0, 1]])
})
