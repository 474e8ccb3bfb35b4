/** What `toolApproval` and a UI see of a call. `npm run typecheck` checks the types. */
import { expect, expectTypeOf } from "@effect/vitest"
import { convertToModelMessages, generateText, readUIMessageStream, streamText, validateUIMessages } from "ai"
import type { InferUITools, Tool as SdkTool, ToolSet, UIMessage } from "ai"
import { Effect, Redacted, Schema } from "effect"
import { Confirmations, Tool, Toolbox } from "effect-triage"
import type { Breaker, ToolResult } from "effect-triage"
import { AiSdk } from "effect-triage/ai-sdk"
import { z } from "zod"
import { payOf } from "../../toolbox/sessionKit.ts"
import { makeShop } from "../ai/support.ts"
import { approved, ask, story } from "./support.ts"

const once = (name: string, args: unknown) => [{ calls: [{ name, arguments: args }] }, "Done."]

const recorder = <P>(parameters: Schema.ConstraintCodec<P, unknown>) => {
  const got: Array<P> = []
  const tool = Tool.write({
    name: "book",
    description: "Book",
    parameters,
    success: Schema.Int,
    key: () => "only",
    maxOccurrences: 2,
    run: (params) => Effect.sync(() => got.push(params))
  })
  return { got, toolbox: Toolbox.make(tool) }
}

const disguises = {
  "a field as text": { orderId: "A", amount: '{"cents":990000}' },
  "a number as text": { orderId: "A", amount: { cents: "990000" } },
  "an envelope": { arguments: payOf("A", 990_000).arguments },
  "JSON in a fence": `\`\`\`json\n${JSON.stringify(payOf("A", 990_000).arguments)}\n\`\`\``
}

for (const [disguise, args] of Object.entries(disguises)) {
  story(`toolApproval sees through ${disguise}`, once("pay", args), async ({ settings, sent }) => {
    const seen: Array<unknown> = []
    const run = (messages: Array<typeof ask>) =>
      generateText({
        ...settings,
        messages,
        repairToolCall: AiSdk.repairToolCall,
        toolApproval: {
          pay: (input) => (seen.push(input) && input.amount.cents > 10_000 ? "user-approval" : undefined)
        }
      })
    const { responseMessages } = await run([ask])
    expect([seen, sent]).toEqual([[payOf("A", 990_000).arguments], []])
    await run(approved(responseMessages))
    expect(sent).toMatchObject([{ cents: 990_000 }])
  })
}

const Booking = Schema.Struct({
  seatCount: Schema.FiniteFromString,
  day: Schema.Date,
  cents: Schema.BigInt,
  pin: Schema.Redacted(Schema.String)
}).pipe(Schema.encodeKeys({ seatCount: "seat_count" }))

const booking = { seat_count: "4", day: "2027-03-04T00:00:00.000Z", cents: "9007199254740993", pin: "7391" }

story("decoded parameters are shown as JSON, and survive a UI's approval", once("book", booking), async (shop) => {
  const { got, toolbox } = recorder(Booking)
  const tools = AiSdk.tools(toolbox, shop.runtime)
  const settings = { model: shop.settings.model, tools, toolApproval: { book: "user-approval" } } as const
  let reply: UIMessage | undefined
  const stream = streamText({ ...settings, prompt: "Go." }).toUIMessageStream({ generateMessageId: () => "m" })
  for await (reply of readUIMessageStream({ stream }));

  const stored = JSON.parse(JSON.stringify(reply))
  const part = stored.parts.find(({ type }: { type: string }) => type === "tool-book")
  expect(part.input).toEqual({ seatCount: 4, day: booking.day, cents: booking.cents, pin: "7391" })
  Object.assign(part, { state: "approval-responded", approval: { ...part.approval, approved: true } })
  type Message = UIMessage<unknown, never, InferUITools<typeof tools>>
  const history = await convertToModelMessages(await validateUIMessages<Message>({ messages: [stored], tools }), {
    tools
  })
  await generateText({ ...settings, messages: [ask, ...history] })

  expect(got).toMatchObject([{ seatCount: 4, day: new Date(booking.day), cents: 9007199254740993n }])
  expect(got.map(({ pin }) => Redacted.value(pin))).toEqual(["7391"])
  expectTypeOf<Omit<InferUITools<typeof tools>["book"]["input"], never>>().toEqualTypeOf<{
    readonly seatCount: number
    readonly day: string
    readonly cents: string
    readonly pin: string
    readonly occurrence?: number
  }>()
})

story("a rule sees the occurrence", once("book", { arguments: { seat: "1A", occurrence: "2" } }), async (shop) => {
  const tools = AiSdk.tools(recorder(Schema.Struct({ seat: Schema.String })).toolbox, shop.runtime)
  const { toolCalls } = await generateText({ model: shop.settings.model, tools, prompt: "Go." })
  expect(toolCalls).toMatchObject([{ input: { seat: "1A", occurrence: 2 } }])
})

story("a default that changes each time is the one that was shown", once("tag", {}), async (shop) => {
  let made = 0
  const parameters = z.object({ n: z.number().default(() => ++made) })
  const tag = Tool.read({ name: "tag", description: "Tag", parameters, success: parameters, run: Effect.succeed })
  const tools = AiSdk.tools(Toolbox.make(tag), shop.runtime)
  const { toolResults } = await generateText({ model: shop.settings.model, tools, prompt: "Go." })
  expect(toolResults[0]?.output).toEqual({ status: "ok", result: toolResults[0]?.input })
})

story(
  "a wrapper's copy of an input is refused if a transform would change it",
  once("tip", { amount: 2 }),
  async (shop) => {
    const parameters = z.object({ amount: z.number().transform((dollars) => dollars * 100) })
    const run = ({ amount }: { amount: number }) => Effect.succeed(amount)
    const { tip } = AiSdk.tools(
      Toolbox.make(Tool.read({ name: "tip", description: "Tip", parameters, success: z.number(), run })),
      shop.runtime
    )
    const execute: typeof tip.execute = (input, options) => tip.execute?.({ ...Object(input) }, options) as never
    const tools = { tip: { ...tip, execute } } as ToolSet
    const { toolResults } = await generateText({ model: shop.settings.model, tools, prompt: "Go." })
    expect(toolResults).toMatchObject([{ output: { message: expect.stringContaining("again would change it") } }])
  }
)

story(
  "the SDK's tool timeout gives what the record says",
  [{ calls: [payOf("busy")] }, { calls: [payOf("hang")] }],
  async (shop) => {
    const { steps } = await generateText({ ...shop.settings, prompt: "Go.", timeout: { toolMs: 1500 } })
    const pending = await shop.runtime.runPromise(Confirmations.pending())
    expect([shop.orders(), pending]).toMatchObject([["busy", "hang"], [{ key: "hang" }]])
    expect(steps.map(({ toolResults }) => toolResults[0]?.output)).toMatchObject([
      { error_type: "cancelled", message: expect.stringContaining("sent nothing") },
      { error_type: "dangerous_write", write_id: pending[0]?.writeId }
    ])
  }
)

story("names and inputs are typed, and a scoped toolbox needs a scope", [], async ({ settings, runtime, pay }) => {
  // @ts-expect-error a misspelt name
  expectTypeOf(() => generateText({ ...settings, prompt: "Go.", toolApproval: { pya: "user-approval" } }))
  // @ts-expect-error a misspelt field
  expectTypeOf(() => generateText({ ...settings, prompt: "Go.", toolApproval: { pay: (input) => input.amuont } }))
  // @ts-expect-error no scope
  AiSdk.tools(Toolbox.make(pay), runtime, { labels: {} })
  type Ui = InferUITools<typeof settings.tools>
  expectTypeOf<Ui["lookup"]["input"]>().toEqualTypeOf<{ readonly id: string }>()
  expectTypeOf<Ui["pay"]["output"]>().toEqualTypeOf<ToolResult.ToolResult>()
})

story("the first release's annotations still compile", [], async ({ runtime }) => {
  const { lookup } = makeShop()
  const annotated: Toolbox.Toolbox<Breaker.Breaker> = Toolbox.make(lookup)
  let inferred = Toolbox.make(lookup)
  inferred = Toolbox.make({ ...lookup, name: "find" as const })
  inferred = annotated
  const record: Record<string, SdkTool<unknown, ToolResult.ToolResult>> = AiSdk.tools(inferred, runtime)
  expectTypeOf(AiSdk.tools(annotated, runtime)).toEqualTypeOf<typeof record>()
  expectTypeOf(AiSdk.tools<Breaker.Breaker, never>(inferred, runtime)).toEqualTypeOf<typeof record>()
  expect(Object.keys(record)).toEqual(["lookup"])
})
