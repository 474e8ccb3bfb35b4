import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { IdempotencyStore, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { overview } from "../../src/operations/views/overview.ts"
import { sentenceOf } from "../../src/operations/views/historyWording.ts"
import { knowledgeOf } from "../../src/operations/views/wording.ts"
import { findByKey, findWrite } from "../../src/operations/views/write.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { order, refundOn, scenario } from "../support/writes.ts"

const HOUR = 3_600_000

const doubtSince = (n: number, endedAt: number, tool: string, scope: string, more = {}) =>
  IdempotencyStore.IdempotencyStore.use((store) =>
    store.insert(
      recordOf(n, { tool, scope, claimedAt: endedAt, state: { _tag: "Unknown", params: "{}", endedAt, ...more } })
    )
  )

describe("the views", () => {
  scenario("find a write by its tool, key and scope, and say what is known of it", function* () {
    const remote = FakeRemote.make({ sends: ["fail"] })
    yield* Tool.withScope(Effect.flip(refundOn(remote, { verify: remote.verify, verifyFor: 0 }).call(order)), "acme")
    expect(yield* findByKey({ tool: "refund", key: order.orderId, scope: "other" })).toBeUndefined()
    const write = (yield* findByKey({ tool: "refund", key: order.orderId, scope: "acme" }))!
    expect(write.history.map(sentenceOf)).toEqual([
      "A call began to send it.",
      "The send ended with no clear answer (server_error).",
      "A status check said that there is no trace of it yet."
    ])
    expect(knowledgeOf(write, 0, 5000)).toMatchObject({ unknown: ["Whether it happened."], mayLandUntil: 5000 })
    expect(knowledgeOf(write, 0).unknown).toHaveLength(2)
  })

  scenario("give no end to when an accepted job could land", function* () {
    yield* doubtSince(1, 0, "payout", "", { accepted: { handle: "job-1", dueAt: HOUR } })
    expect(knowledgeOf((yield* findWrite(idOf(1)))!, 0, 5000).mayLandUntil).toBeUndefined()
  })

  scenario("mark a record whose parameters are not JSON as damaged", function* () {
    yield* doubtSince(1, 0, "refund", "", { params: "{" })
    expect(yield* findWrite(idOf(1))).toMatchObject({ status: "in-doubt", damaged: true, params: null })
  })

  scenario("count by tool and by waiting time, within the scopes given", function* () {
    yield* TestClock.adjust(30 * HOUR)
    yield* doubtSince(1, 0, "refund", "acme")
    yield* doubtSince(2, 30 * HOUR, "refund", "acme")
    yield* doubtSince(3, 30 * HOUR, "payout", "acme", { accepted: { handle: "job-1", dueAt: 31 * HOUR } })
    yield* doubtSince(4, 0, "refund", "other")
    const { byTool, byWait } = yield* overview({ scopes: ["acme"] })
    expect(byTool).toEqual([
      { tool: "payout", inDoubt: 0, accepted: 1, awaitingApproval: 0 },
      { tool: "refund", inDoubt: 2, accepted: 0, awaitingApproval: 0 }
    ])
    expect(byWait.map(({ inDoubt }) => inDoubt)).toEqual([1, 0, 0, 0, 1, 0])
    expect((yield* overview({ scopes: [] })).byTool).toEqual([])
  })
})
