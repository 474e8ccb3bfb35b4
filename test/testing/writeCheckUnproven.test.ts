import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted, Schema } from "effect"
import { Classify, PermanentError, Tool } from "effect-triage"
import { FakeRemote, WriteCheck } from "effect-triage/testing"
import type { Overrides, Refund } from "./writeCheckKit.ts"
import { checkWith, found, params, refundOf } from "./writeCheckKit.ts"

interface Case {
  readonly name: string
  readonly tool?: (remote: FakeRemote.FakeRemote) => Overrides
  readonly service?: FakeRemote.Options
  readonly options?: Partial<WriteCheck.Options<Refund>>
  readonly option: WriteCheck.Finding["option"]
  readonly says: string
}

const never = () => new Promise<never>(() => {})

const boom = (): never => {
  throw new Error("boom")
}

const falling = () => {
  let count = 9
  return () => count--
}

describe("a check that proves nothing does not pass", () => {
  it.effect.each<Case>([
    { name: "count never moves", options: { count: () => 0 }, option: "count", says: "never moved" },
    { name: "count throws", options: { count: boom }, option: "count", says: "boom" },
    { name: "count rejects", options: { count: async () => boom() }, option: "count", says: "boom" },
    { name: "count is no number", options: { count: () => [] as never }, option: "count", says: "gave []" },
    { name: "count falls", options: { count: falling() }, option: "count", says: "fell from 9 to 8" },
    { name: "count hangs", options: { count: never, patience: 200 }, option: "count", says: "no answer in 200ms" },
    { name: "the service rejects all", service: { sends: () => "reject" }, option: "run", says: "business_reject" },
    { name: "the service is silent", service: { sends: () => "lose-request" }, option: "run", says: "never answered" },
    {
      name: "the service stops accepting",
      service: { sends: (n) => (n > 3 ? "reject" : "none") },
      option: "run",
      says: "any limit such as a balance"
    },
    { name: "run throws", tool: () => ({ run: boom }), option: "run", says: "boom" },
    { name: "run lands but fails", service: { sends: () => "reset" }, option: "run", says: "never succeeded" },
    {
      name: "verify always fails",
      tool: ({ verify }) => ({ verify }),
      service: { queries: () => "fail" },
      option: "verify",
      says: "The status query failed."
    },
    {
      name: "verify looks in the wrong place",
      tool: ({ verify }) => ({ verify: (refund) => verify(refund, { idempotencyKey: refund.orderId }) }),
      option: "verify",
      says: "never found a write: it gave absent"
    },
    {
      name: "verify gives no verdict",
      tool: () => ({ verify: () => Effect.undefined as never }),
      option: "verify",
      says: "not a Verdict"
    },
    { name: "key throws", tool: () => ({ key: boom }), option: "params", says: "boom" },
    { name: "params ignore n", options: { params: () => params(1) }, option: "params", says: 'same key, "A-1"' },
    {
      name: "params do not fit",
      options: { params: (n) => ({ ...params(n), cents: 0.5 }) },
      option: "params",
      says: "invalid_param"
    }
  ])("$name", ({ tool = () => ({}), service, options, option, says }) =>
    Effect.gen(function* () {
      const report = yield* checkWith(tool, service, options)
      expect(found(report)).toEqual([`unproven ${option}`])
      expect(report.passed).toBe(false)
      expect(report.text).toContain(says)
    })
  )

  it.effect("run hangs for real, and is aborted", () =>
    Effect.gen(function* () {
      const signals: Array<AbortSignal> = []
      const run = () => Classify.tryPromise((signal) => (signals.push(signal), never()))
      const report = yield* checkWith(() => ({ run }), {}, { patience: 500 })
      expect(found(report)).toEqual(["unproven run"])
      expect(report.text).toContain("raise `patience`")
      expect(signals.map(({ aborted }) => aborted)).toEqual([true])
    })
  )

  it.effect("the service has seen the parameters before", () =>
    Effect.gen(function* () {
      const remote = FakeRemote.make({ honoursKeys: true })
      const check = WriteCheck.report(refundOf({ run: remote.send }), { params, count: remote.count })
      expect(found(yield* check)).toEqual([])
      expect(found(yield* check)).toEqual(["unproven count"])
    })
  )
})

it.effect("a report holds no secret and no control character", () =>
  Effect.gen(function* () {
    const tool = Tool.write({
      name: "login",
      description: "Log in",
      parameters: Schema.Struct({ user: Schema.String, pin: Schema.Redacted(Schema.String) }),
      success: Schema.Void,
      key: ({ user }) => user,
      run: ({ pin }) => new PermanentError({ code: "permission_deny", message: `\u001b[2J${Redacted.value(pin)} no` })
    })
    const { text } = yield* WriteCheck.report(tool, {
      params: (n) => ({ user: `u\n${n}`, pin: Redacted.make("open-sesame") }),
      count: () => 0
    })
    expect(text).toContain("\\u001b[2J<redacted> no")
    expect(text).toContain('"u\\n1"')
    expect(text).not.toContain("open-sesame")
  })
)

describe("an option that makes no sense throws, naming it", () => {
  const tool = refundOf({ run: FakeRemote.make().send })
  const sound = { params, count: () => 0 }
  const read = Tool.read({ ...tool, run: () => Effect.succeed({ receipt: "" }) })

  it.each<[() => unknown, string]>([
    [() => WriteCheck.report(read as never, sound as never), "the tool must be from Tool.write"],
    [() => WriteCheck.report({} as never, sound as never), "must be from Tool.read or Tool.write"],
    [() => WriteCheck.report(tool, { ...sound, params: params(1) as never }), "params must be a function"],
    [() => WriteCheck.assert(tool, { ...sound, count: 0 as never }), "WriteCheck.assert: count must be"],
    [() => WriteCheck.report(tool, { ...sound, lateBy: 0 }), "lateBy must be a finite duration above zero"],
    [() => WriteCheck.report(tool, { ...sound, patience: Infinity }), "patience must be a finite duration"]
  ])("%#", (make, message) => {
    expect(make).toThrow(message)
  })
})
