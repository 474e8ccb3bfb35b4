import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { refundCall } from "../../../examples/support/shop.ts"
import { runBundled, runProgram } from "./program.ts"

it.live.each(["agent", "effect-ai", "ai-sdk"])("examples/%s.ts pays once with no key", (name) =>
  Effect.gen(function* () {
    expect(yield* runProgram(`examples/${name}.ts`)).toContain("Order A-17 is refunded. Payments: 1")
  })
)

it.live("examples/mcp.ts pays once over stdio", () =>
  Effect.gen(function* () {
    expect(yield* runProgram("examples/mcp.ts")).toMatch(/replayed: true.*Payments: 1/s)
  })
)

const startEndpoint = Effect.map(startChatMock([{ calls: [refundCall] }, "From the endpoint."]), (mock) => ({
  requests: mock.requests,
  env: { TRIAGE_EXAMPLE_BASE_URL: mock.url, TRIAGE_EXAMPLE_MODEL: "my-model", TRIAGE_EXAMPLE_API_KEY: "my-key" }
}))

it.live("examples/agent.ts uses the endpoint, model and key of the environment", () =>
  Effect.gen(function* () {
    const { env, requests } = yield* startEndpoint
    const printed = yield* runBundled("examples/agent.ts", [], env)
    expect(printed).toContain("From the endpoint. Payments: 1")
    expect(printed).not.toContain("my-key")
    expect(requests).toMatchObject(Array(2).fill({ model: "my-model", authorization: "Bearer my-key" }))
  })
)

it.live.each(["BASE_URL", "MODEL", "API_KEY"])("examples/agent.ts keeps to its mock when %s is empty", (name) =>
  Effect.gen(function* () {
    const { env, requests } = yield* startEndpoint
    const printed = yield* runBundled("examples/agent.ts", [], { ...env, [`TRIAGE_EXAMPLE_${name}`]: "" })
    expect(printed).toMatch(/Using the mock.*Order A-17 is refunded/s)
    expect(requests).toEqual([])
  })
)
