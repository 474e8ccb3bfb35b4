import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit } from "effect"
import { TransientError, Verdict } from "effect-triage"
import { FakeRemote, WriteCheck } from "effect-triage/testing"
import type { Overrides } from "./writeCheckKit.ts"
import { checkWith, found, params, refundOf } from "./writeCheckKit.ts"

const notFoundIsNotApplied = (remote: FakeRemote.FakeRemote): Overrides => ({
  verify: (_params, { idempotencyKey }) =>
    Effect.map(remote.find(idempotencyKey), (receipt) => (receipt ? Verdict.applied(receipt) : Verdict.notApplied))
})

describe("a correct tool passes", () => {
  const styles: Record<string, (remote: FakeRemote.FakeRemote) => Overrides> = {
    "no verify": () => ({}),
    verify: ({ verify }) => ({ verify }),
    "verify and settleAfter": ({ verify }) => ({ verify, settleAfter: "1 minute" }),
    "a verify that cancels": ({ cancel }) => ({ verify: cancel })
  }
  const services = [
    { resend: "never", honoursKeys: false },
    { resend: "not-applied", honoursKeys: false },
    { resend: "never", honoursKeys: true },
    { resend: "same-key", honoursKeys: true }
  ] as const

  for (const [style, tool] of Object.entries(styles)) {
    it.effect.each(services)(`with ${style}, resend $resend and honoursKeys $honoursKeys`, ({ resend, honoursKeys }) =>
      Effect.gen(function* () {
        const report = yield* checkWith((remote) => ({ ...tool(remote), resend }), { honoursKeys })
        expect(report.text).toMatch(/^The write tool "refund" passed: .* up to 1m late\.$/)
        expect(report).toMatchObject({ passed: true, findings: [] })
      })
    )
  }

  it.effect.each<Overrides>([
    { timeout: "6 hours", verifyFor: "3 days", settleAfter: "30 days" },
    { timeout: 1, verifyFor: 0, settleAfter: "1 minute" },
    { deadline: "2 seconds", settleAfter: "1 minute" },
    { resend: "same-key", retry: { retries: 1000, base: 0 } }
  ])("whatever its times: %j", (times) =>
    Effect.gen(function* () {
      expect(found(yield* checkWith(({ verify }) => ({ verify, ...times }), { honoursKeys: true }))).toEqual([])
    })
  )

  it.effect("when the model sends a new time with each call, and the key leaves it out", () =>
    Effect.gen(function* () {
      const changing = (n: number) => ({ ...params(n), cents: Date.now() })
      expect(found(yield* checkWith(({ verify }) => ({ verify }), {}, { params: changing }))).toEqual([])
    })
  )

  it.effect("after every fault, and a crash at each step of it", () =>
    Effect.gen(function* () {
      const { trials } = yield* checkWith(({ verify }) => ({ verify }))
      expect(new Set(trials).size).toBe(trials.length)
      expect(trials).toEqual(
        expect.arrayContaining([
          "the call is repeated",
          "the call is repeated over a year later",
          "the reply is lost",
          "the request is lost",
          "no reply comes and the commit is late",
          "three calls begin at once, and the reply is lost",
          "the process crashes once the write is recorded as in flight",
          "the process crashes once the service has handled request 1",
          "the process crashes once the write is recorded as applied",
          "the reply is lost, and the process crashes once the write is recorded as in doubt",
          "the reply is lost, and the process crashes once verify has answered",
          "the connection is reset and the commit is late, and the process crashes once request 1 is sent and held up"
        ])
      )
    })
  )
})

describe("a key that changes is caught", () => {
  let counter = 0
  const savedNow = Date.now.bind(Date)
  it.effect.each<[string, () => unknown]>([
    ["Date.now()", () => Date.now()],
    ["a Date.now that was saved beforehand", savedNow],
    ["today's date", () => new Date().toISOString().slice(0, 10)],
    ["the year", () => new Date().getFullYear()],
    ["the weekday", () => Date().slice(0, 3)],
    ["minutes of uptime", () => Math.floor(performance.now() / 60_000)],
    ["a counter", () => counter++],
    ["a random id", () => crypto.randomUUID()]
  ])("%s", ([, part]) =>
    Effect.gen(function* () {
      const key = ({ orderId }: { orderId: string }) => `${orderId}/${String(part())}`
      const report = yield* checkWith(({ verify }) => ({ verify, key }), { honoursKeys: true })
      expect(found(report)).toEqual(["duplicate key"])
      expect(report.findings[0]?.advice).toMatch(/got the key "A-\d+\/.+" and then "A-\d+\/.+"/)
    })
  )

  it.effect("a time among the parameters", () =>
    Effect.gen(function* () {
      const tool = (): Overrides => ({ key: ({ orderId, cents }) => `${orderId}/${cents}` })
      const report = yield* checkWith(tool, {}, { params: (n) => ({ ...params(n), cents: Date.now() }) })
      expect(found(report)).toEqual(["duplicate key"])
    })
  )
})

describe('a verify that calls "not found" notApplied is caught', () => {
  it.effect.each([false, true])("with honoursKeys %s", (honoursKeys) =>
    Effect.gen(function* () {
      expect(found(yield* checkWith(notFoundIsNotApplied, { honoursKeys }))).toEqual(["duplicate verify"])
    })
  )

  it.effect("and assert dies with the words and the timeline", () =>
    Effect.gen(function* () {
      const remote = FakeRemote.make()
      const tool = refundOf({ run: remote.send, ...notFoundIsNotApplied(remote) })
      const exit = yield* Effect.exit(WriteCheck.assert(tool, { params, count: remote.count }))
      expect(Exit.isFailure(exit) && String(Cause.squash(exit.cause))).toMatchInlineSnapshot(`
        "Error: The write tool "refund" failed: 1 finding in 39 trials.

        DUPLICATE, because of \`verify\`: The write happened 2 times.
          When: the connection is reset and the commit is late (and in 10 more trials).
          \`verify\` gave \`Verdict.notApplied\` for a request that had landed or still could. Give \`Verdict.absent\` for "not found", and keep \`notApplied\` for a write that the service has refused or cancelled for good.

                   0s  call 1 begins
                   0s  call 1 records the write "A-7" as in flight
                   0s  call 1 sends request 1 with key 997cc65d…; it is held up on the way
                   0s  call 1 has its connection reset
                   0s  call 1 records the write "A-7" as in doubt
                   0s  call 1 asks verify, which gives notApplied
                   0s  call 1 records the write "A-7" as not applied
                   0s  call 1 is told that the write did not happen (network: The connection was reset.)
                   0s  call 2 begins
                   0s  call 2 records the write "A-7" as in flight
                   0s  call 2 sends request 2 with key f1545443…
                   0s  THE WRITE HAPPENS: 1 effect so far
                   0s  call 2 records the write "A-7" as applied
                   0s  call 2 is told that the write happened
                   1m  request 1 reaches the service, 1m after it was sent
                   1m  THE WRITE HAPPENS: 2 effects so far
            1h 1m 30s  call 3 begins
            1h 1m 30s  call 3 is told that the write happened"
      `)
    })
  )
})

describe("settleAfter", () => {
  it.effect.each([
    { settleAfter: 0, lateBy: 60_000, lag: 0, finds: ["duplicate settleAfter"] },
    { settleAfter: 5000, lateBy: 60_000, lag: 0, finds: ["duplicate settleAfter"] },
    { settleAfter: 59_998, lateBy: 60_000, lag: 0, finds: ["duplicate settleAfter"] },
    { settleAfter: 60_000, lateBy: 60_000, lag: 0, finds: [] },
    { settleAfter: 5000, lateBy: 5000, lag: 0, finds: [] },
    { settleAfter: 600_000, lateBy: 3_600_000, lag: 0, finds: ["duplicate settleAfter"] },
    { settleAfter: 60_000, lateBy: 60_000, lag: 20_000, finds: ["duplicate settleAfter"] },
    { settleAfter: 80_000, lateBy: 60_000, lag: 20_000, finds: [] }
  ])("of $settleAfter ms, with commits $lateBy late and a lag of $lag, finds $finds", (row) =>
    Effect.gen(function* () {
      const { settleAfter, lateBy, lag } = row
      expect(found(yield* checkWith(({ verify }) => ({ verify, settleAfter }), { lag }, { lateBy }))).toEqual(row.finds)
    })
  )

  it.effect("that is too short is a false report even where the service stops the duplicate", () =>
    Effect.gen(function* () {
      const report = yield* checkWith(({ verify }) => ({ verify, settleAfter: "45 seconds" }), { honoursKeys: true })
      expect(found(report)).toEqual(["false-report settleAfter"])
    })
  )
})

describe('resend: "same-key" is caught', () => {
  it.effect.each([false, true])("against a service that ignores keys (verify: %s)", (verifies) =>
    Effect.gen(function* () {
      const report = yield* checkWith(({ verify }) => ({ resend: "same-key", verify: verifies ? verify : undefined }))
      expect(found(report)).toEqual(["duplicate resend"])
    })
  )

  it.effect("when run makes up a key of its own", () =>
    Effect.gen(function* () {
      const tool = ({ send }: FakeRemote.FakeRemote): Overrides => ({
        resend: "same-key",
        run: (refund) => send(refund, { idempotencyKey: crypto.randomUUID() })
      })
      expect(found(yield* checkWith(tool, { honoursKeys: true }))).toEqual(["duplicate resend"])
    })
  )
})

describe("other mistakes are caught", () => {
  const busy = new TransientError({ code: "rate_limited", message: "Busy" })

  it.effect("a verify that always says applied", () =>
    Effect.gen(function* () {
      const report = yield* checkWith(() => ({ verify: () => Effect.succeed(Verdict.applied({ receipt: "R-0" })) }))
      expect(found(report)).toEqual(["false-report verify"])
    })
  )

  type Sent = ReturnType<FakeRemote.FakeRemote["send"]>
  it.effect.each<[string, (sent: Sent) => Sent, string]>([
    ["retries by itself", (sent) => Effect.retry(sent, { times: 1 }), "own retries"],
    ["is sure of an error that may have landed", Effect.mapError(() => busy), '`applied: "no"`']
  ])("a run that %s", ([, spoil, advice]) =>
    Effect.gen(function* () {
      const report = yield* checkWith(({ send }) => ({ run: (...args) => spoil(send(...args)) }), { sends: ["reset"] })
      expect(found(report)).toEqual(["duplicate run"])
      expect(report.text).toContain(advice)
    })
  )

  it.effect("a run that swallows an error", () =>
    Effect.gen(function* () {
      const tool = ({ send }: FakeRemote.FakeRemote): Overrides => ({
        run: (refund, context) => Effect.orElseSucceed(send(refund, context), () => ({ receipt: "none" }))
      })
      expect(found(yield* checkWith(tool, { sends: ["none", "fail"] }))).toEqual(["false-report run"])
    })
  )

  it.effect("two mistakes at once, the gravest first", () =>
    Effect.gen(function* () {
      const verify = () => Effect.succeed(Verdict.applied({ receipt: "R-0" }))
      const report = yield* checkWith(() => ({ verify, resend: "same-key", retry: { retries: 1 } }))
      expect(found(report)).toEqual(["duplicate resend", "false-report verify"])
    })
  )
})
