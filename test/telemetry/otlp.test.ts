import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Metric, Schema } from "effect"
import { Breaker, Confirmations, IdempotencyStore, Tool, Toolbox, TransientError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { FetchHttpClient } from "effect/http"
import { Otlp, PrometheusMetrics } from "effect/observability"
import { startOtlpReceiver } from "../../examples/support/otlpReceiver.ts"
import { refundOn } from "../support/writes.ts"

const PRIVATE = "private-value"
const ownRegistry = Effect.provideServiceEffect(
  Metric.MetricRegistry,
  Effect.sync(() => new Map())
)

const shape = { description: "", parameters: Schema.Struct({ city: Schema.String }), success: Schema.String }

const workload = Effect.gen(function* () {
  const remote = FakeRemote.make({ sends: ["rate-limit", "reset", "fail"] })
  const toolbox = Toolbox.make(
    refundOn(remote, { verify: remote.verify, verifyFor: 0, resend: "not-applied", retry: { base: 0 } }),
    Tool.read({
      ...shape,
      name: "weather",
      retry: { retries: 4, base: 0 },
      run: ({ city }) =>
        Effect.withSpan(Effect.void, "request").pipe(
          Effect.andThen(new TransientError({ code: "network", message: `no ${city}`, cause: new Error(city) }))
        )
    }),
    Tool.read({ ...shape, name: "echo", run: ({ city }) => Effect.succeed(city) }),
    Tool.read({ ...shape, name: "buggy", run: () => Effect.die(new Error("GET https://a.test/?token=hunter2 broke")) })
  )
  const refund = { orderId: PRIVATE, cents: 1 }
  const city = { city: PRIVATE }
  const calls = [
    ["refund", refund],
    ["refund", refund],
    ["refund", { ...refund, orderId: `${PRIVATE}-2` }],
    ["weather", city],
    ["echo", city],
    ["echo", { city: [PRIVATE] }],
    ["buggy", city],
    [`made-up-${PRIVATE}`, {}]
  ] as const
  yield* Effect.forEach(calls, ([name, args], n) => toolbox.execute({ id: `call_${n}`, name, arguments: args }))
  yield* Confirmations.summary
}).pipe(Effect.provide(Layer.merge(Breaker.layer(), IdempotencyStore.layerMemory)))

const exported = Effect.gen(function* () {
  const receiver = yield* startOtlpReceiver
  const options = { baseUrl: receiver.url, resource: { serviceName: "test" }, loggerMergeWithExisting: false }
  yield* Effect.provide(
    workload,
    Layer.provide(Otlp.layerJson({ ...options, shutdownTimeout: "30 seconds" }), FetchHttpClient.layer)
  )
  return receiver
}).pipe(ownRegistry)

describe("telemetry read back from an OTLP receiver", () => {
  it.live("has one span for each call, named by the GenAI conventions, with retries and verification in it", () =>
    Effect.gen(function* () {
      const spans = (yield* exported).spans()
      const calls = spans.filter(({ name }) => name !== "request")
      expect(calls.map(({ name, attributes }) => `${name}: ${String(attributes["effect_triage.outcome"])}`)).toEqual([
        "execute_tool refund: ok",
        "execute_tool refund: ok",
        "execute_tool refund: dangerous_write",
        "execute_tool weather: network",
        "execute_tool echo: ok",
        "execute_tool echo: invalid_param",
        "execute_tool buggy: internal_error",
        "execute_tool _unknown: unknown_tool"
      ])
      const [paid, replayed, held, weather] = calls
      expect(paid?.attributes).toMatchObject({
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "refund",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "call_0"
      })
      expect(paid?.events).toMatchObject([
        { name: "retry", "error.type": "rate_limited" },
        { name: "verify", verdict: "applied" }
      ])
      expect(replayed?.attributes["effect_triage.replayed"]).toBe(true)
      expect(held).toMatchObject({ status: { code: 2 }, attributes: { "error.type": "dangerous_write" } })
      expect(spans.filter(({ parentSpanId }) => parentSpanId === weather?.spanId)).toHaveLength(5)
    })
  )

  it.live("has metrics by tool and code", () =>
    Effect.gen(function* () {
      expect((yield* exported).metrics()).toMatchObject({
        "effect_triage_calls_total{outcome=ok,tool=refund}": 2,
        "effect_triage_calls_total{outcome=dangerous_write,tool=refund}": 1,
        "effect_triage_calls_total{outcome=unknown_tool,tool=_unknown}": 1,
        "effect_triage_retries_total{code=network,tool=weather}": 4,
        "effect_triage_replays_total{tool=refund}": 1,
        "effect_triage_call_duration_seconds{tool=refund}": 3,
        "effect_triage_circuit_state{dependency=weather}": 2,
        "effect_triage_writes_in_doubt{tool=refund}": 1
      })
    })
  )

  it.live("holds no argument, result, key, credential or made-up name, though it has a defect's text", () =>
    Effect.gen(function* () {
      const everything = (yield* exported).bodies.join()
      expect(everything).toContain("token=<redacted> broke")
      expect(everything).not.toMatch(new RegExp(`${PRIVATE}|hunter2`))
    })
  )
})

describe("metrics", () => {
  it.live("can be scraped by Prometheus", () =>
    Effect.gen(function* () {
      yield* Effect.provide(workload, Logger.layer([]))
      expect(yield* PrometheusMetrics.format()).toContain('effect_triage_replays_total{tool="refund"} 1')
    }).pipe(ownRegistry)
  )

  it.effect("stop growing at a thousand tool names", () =>
    Effect.gen(function* () {
      for (let n = 0; n < 1500; n++) {
        yield* Tool.read({ ...shape, name: `tool-${n}`, run: () => Effect.succeed("") }).call({ city: "" })
      }
      const tools = new Set((yield* Metric.snapshot).map(({ attributes }) => attributes?.["tool"]))
      expect([tools.size <= 1001, tools.has("_other")]).toEqual([true, true])
    }).pipe(Effect.provide(Breaker.layer()), ownRegistry)
  )
})
