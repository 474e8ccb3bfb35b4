import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Schema } from "effect"
import { Approvals, Confirmations, PermanentError, Tool, Toolbox, TransientError, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import { failureOf, start, within } from "../support/time.ts"
import { scenario } from "../support/writes.ts"

const basics = {
  name: "set_state",
  description: "Open or close the issue",
  parameters: Schema.Struct({ state: Schema.String }),
  success: Schema.String,
  retry: { jitter: "none" }
} as const

const lost = Effect.fail(new TransientError({ code: "network", message: "The connection was reset." }))
const rejected = Effect.fail(new PermanentError({ code: "business_reject", message: "The issue is locked." }))
const closed = { state: "closed" }

const tracker = (faults: Array<Effect.Effect<never, ToolError.Classified>> = [], needsApproval = false) => {
  const sent: Array<{ state: string; key: string }> = []
  const setState = Tool.idempotent({
    ...basics,
    needsApproval,
    summary: ({ state }) => `Set the issue to ${state}`,
    run: ({ state }, { idempotencyKey: key }) => {
      sent.push({ state, key })
      return faults.shift() ?? Effect.succeed(state)
    }
  })
  return { setState, sent }
}

scenario("close, reopen, close sends three times, each under a key of its own", function* () {
  const { setState, sent } = tracker()
  for (const state of ["closed", "open", "closed"]) yield* setState.call({ state })
  expect(sent.map(({ state }) => state)).toEqual(["closed", "open", "closed"])
  expect(new Set(sent.map(({ key }) => key)).size).toBe(3)
})

scenario("a lost reply is retried under the same key", function* () {
  const { setState, sent } = tracker([lost])
  expect([yield* within(setState.call(closed)), sent.length, sent[0]?.key === sent[1]?.key]).toEqual([
    "closed",
    2,
    true
  ])
})

scenario("an outage is yellow, may have landed, and calls no person", function* (world) {
  const { setState } = tracker(Array.from({ length: 10 }, () => lost))
  const error = yield* failureOf(setState.call(closed))
  expect(error).toMatchObject({
    _tag: "TransientError",
    applied: "maybe",
    message: expect.stringContaining("safe to ask")
  })
  expect(world.record()).toMatchObject({
    state: { _tag: "NotApplied", mayHaveLanded: true },
    summary: "Set the issue to closed"
  })
  expect(yield* Confirmations.pending()).toEqual([])
  const reopening = yield* Effect.flip(Confirmations.reopen(world.record(), { by: "on-call", note: "Why?" }))
  const report = yield* Confirmations.report(world.record(), Verdict.applied("closed"), { by: "webhook" })
  expect([reopening.code, report]).toEqual(["business_reject", "unchanged"])
})

scenario("a refusal had no effect, unless an attempt before it may have landed", function* () {
  expect(yield* Effect.flip(tracker([rejected]).setState.call(closed))).toMatchObject({ applied: "no" })
  const error = yield* failureOf(tracker([lost, rejected]).setState.call(closed))
  expect(error).toMatchObject({ code: "business_reject", applied: "maybe" })
})

scenario("a failure holds no later write of its turn", function* () {
  const { setState } = tracker([lost, rejected])
  const calls = [closed, { state: "open" }].map((args) => ({ name: "set_state", arguments: args }))
  expect((yield* within(Toolbox.make(setState).executeAll(calls))).map(({ status }) => status)).toEqual(["error", "ok"])
})

scenario("its record is stored before it is sent, as a settled one", function* (world) {
  const call = yield* start(tracker([Effect.never]).setState.call(closed))
  expect(world.record()).toMatchObject({ idempotent: true, state: { _tag: "NotApplied", mayHaveLanded: true } })
  yield* Fiber.interrupt(call)
  expect(world.record().state).toEqual({ _tag: "NotApplied", mayHaveLanded: true })
})

scenario("a grant is for one call, and the next call needs another", function* () {
  const { setState, sent } = tracker([], true)
  const { approvalId } = (yield* Effect.flip(setState.call(closed))) as PermanentError
  yield* Approvals.grant(approvalId!, { by: "manager" })
  expect(yield* setState.call(closed)).toBe("closed")
  expect([(yield* Effect.flip(setState.call(closed))).code, sent.length]).toEqual(["approval_required", 1])
})

scenario("a job that was only accepted is a bug, and never pending", function* () {
  const job = Tool.idempotent({ ...basics, run: () => Effect.succeed(Tool.accepted("job-1") as never) })
  expect([(yield* Effect.flip(job.call(closed))).code, yield* Confirmations.pending()]).toEqual(["internal_error", []])
})

it("throws for an option that only a write which happens once can have", () => {
  for (const option of ["key", "verify", "settleAfter", "resend", "maxOccurrences"]) {
    const options = { ...basics, run: () => Effect.succeed(""), [option]: 1 }
    expect(() => Tool.idempotent(options)).toThrow(`${option} must be left out`)
  }
})
