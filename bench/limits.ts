/** What spending limits and freezes cost a durable write. */
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { Statement } from "effect/sql"
import { Breaker, Tool, Writes } from "effect-triage"
import { storeAt } from "../test/fixtures/sqlClient.ts"
import { onEachDatabase, timeInRounds } from "./support/databases.ts"
import { effectLoop, median } from "./support/measure.ts"

const WRITES = 256
const ROUNDS = 21

/** A shorter round, so that the smaller window stays near its size while it is measured. */
const WRITES_IN_WINDOW_TRIAL = 32

const options = {
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
  success: Schema.Struct({ receipt: Schema.String }),
  key: ({ orderId }: { readonly orderId: string }) => orderId,
  run: () => Effect.succeed({ receipt: "R-1" })
}

const unlimited = Tool.write(options)
const limited = Tool.write({
  ...options,
  spendingLimits: [{ name: "goodwill", max: 1e15, window: "24 hours", amount: ({ cents }) => cents }]
})

const writerOn = (db: string, tool: typeof unlimited) => {
  const runtime = ManagedRuntime.make(Layer.merge(storeAt(db), Breaker.layer()))
  const call = () => tool.call({ orderId: crypto.randomUUID(), cents: 1 })
  const writes = (count: number, atOnce: number) =>
    Effect.replicateEffect(effectLoop(count / atOnce, call), atOnce, { concurrency: atOnce, discard: true })
  return { runtime, writes, write: (count: number, atOnce: number) => runtime.runPromise(writes(count, atOnce)) }
}

type Writer = ReturnType<typeof writerOn>

/** Each writer's rate, and the median of the second one's time as a multiple of the first one's. */
const race = async (writers: readonly [Writer, Writer], count: number, atOnce: number) => {
  const contenders = writers.map(({ write }) => write.bind(undefined, count, atOnce))
  const [first = [], second = []] = await timeInRounds(contenders, ROUNDS)
  const rates = [first, second].map((times) => ((1000 * count) / median(times)).toFixed(0))
  return { rates, ratio: median(second.map((time, round) => time / first[round]!)) }
}

const freezeQueries = async ({ runtime, writes }: Writer): Promise<string> => {
  let queries = 0
  const counting: Statement.Transformer = (statement) =>
    Effect.sync(() => ((queries += statement.compile()[0].includes("_freezes") ? 1 : 0), statement))
  const began = performance.now()
  const busy = Effect.timeoutOption(Effect.forever(writes(WRITES, 32)), "5 seconds")
  await runtime.runPromise(Effect.provideService(busy, Statement.CurrentTransformer, counting))
  return `${queries} queries in ${((performance.now() - began) / 1000).toFixed(1)} s of writing`
}

await onEachDatabase(async (database, fresh) => {
  console.log(`\n${database}`)
  const line = (label: string, figures: string) => console.log(`  ${label.padEnd(44)} ${figures}`)

  const pair = [writerOn(await fresh(), unlimited), writerOn(await fresh(), limited)] as const
  for (const atOnce of [1, 32]) {
    const { rates, ratio } = await race(pair, WRITES, atOnce)
    const target = atOnce === 32 ? " (target 50%)" : ""
    line(
      `${atOnce} at a time, no limit and one total`,
      `${rates.join(" and ")} a second: ${(100 / ratio).toFixed(0)}%${target}`
    )
  }
  line("Looking for freezes", `${await freezeQueries(pair[0])} (target one a second)`)

  const [few, many] = [writerOn(await fresh(), limited), writerOn(await fresh(), limited)]
  await few.write(1000, 100)
  await many.write(100_000, 250)
  const inWindow = await many.runtime.runPromise(Writes.spending())
  if (inWindow[0]?.used !== 100_000) throw new Error(`The window holds ${inWindow[0]?.used} writes, and not 100,000.`)
  const { rates, ratio } = await race([few, many], WRITES_IN_WINDOW_TRIAL, 1)
  line(
    "1,000 and 100,000 in the window, 1 at a time",
    `${rates.join(" and ")} a second: ${ratio.toFixed(2)}× (target 1.5×)`
  )

  for (const { runtime } of [...pair, few, many]) await runtime.dispose()
})
