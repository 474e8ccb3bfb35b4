/** Whether cost stays flat as calls, keys and dependencies grow, and whether memory stays bounded. */
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { Approvals, Breaker, IdempotencyStore, RetryBudget, Tool, TransientError } from "effect-triage"
import { cpuPerCall, effectLoop, heapUsed, median } from "./support/measure.ts"

const services = Layer.mergeAll(Breaker.layer(), RetryBudget.layer(), IdempotencyStore.layerMemory)
type Call = (n: number) => Effect.Effect<unknown, unknown, Layer.Success<typeof services>>

const shape = { description: "", parameters: Schema.Struct({ id: Schema.String }), success: Schema.Int }
const down = Effect.fail(new TransientError({ code: "server_error", message: "down" }))
const read = Tool.read({ ...shape, name: "read", run: () => Effect.succeed(1) })
const write = Tool.write({ ...shape, name: "write", key: ({ id }) => id, run: () => Effect.succeed(1) })

const workloads: Record<string, Call> = {
  "reads of one tool": () => read.call({ id: "a" }),
  "writes, each with a new key": (n) => write.call({ id: `key-${n}` }),
  "failures, each of a new dependency": (n) => Effect.ignore(Breaker.protect(down, `dependency-${n}`))
}

const printRatio = (name: string, a: number, b: number) =>
  console.log(
    `  ${name.padEnd(36)} ${a.toFixed(2).padStart(6)} µs ${b.toFixed(2).padStart(6)} µs  ${(b / a).toFixed(2)}`
  )

console.log("CPU time per call: at 10,000 calls, at 100,000, and the ratio")
for (const [name, call] of Object.entries(workloads)) {
  const fresh = (calls: number) => Effect.runPromise(Effect.provide(effectLoop(calls, call), services))
  await fresh(50_000)
  const [small, large]: [Array<number>, Array<number>] = [[], []]
  for (let round = 0; round < 5; round++) {
    // Ten small runs to one large, so that both include their share of garbage collection.
    const tenSmall = async () => {
      for (let run = 0; run < 10; run++) await fresh(10_000)
    }
    small.push(await cpuPerCall(tenSmall, 100_000))
    large.push(await cpuPerCall(fresh, 100_000))
  }
  printRatio(name, median(small), median(large))
}

console.log("\nCPU time per step of a sequence: at 100 steps, at 5,000, and the ratio")
for (const isKeyed of [false, true]) {
  const perStep = (steps: number) => {
    const sequence = Tool.sequence({
      ...shape,
      name: "sequence",
      key: isKeyed ? ({ id }) => id : undefined,
      run: ({ id }) =>
        Effect.as(
          effectLoop(steps, (n) => write.call({ id: `${id}-${n}` })),
          1
        )
    })
    const all = effectLoop(10_000 / steps, (n) => sequence.call({ id: String(n) }))
    return cpuPerCall(() => Effect.runPromise(Effect.provide(all, services)), 10_000)
  }
  const [short, long]: [Array<number>, Array<number>] = [[], []]
  for (let round = 0; round < 5; round++) {
    short.push(await perStep(100))
    long.push(await perStep(5000))
  }
  printRatio(isKeyed ? "with a key" : "with no key", median(short), median(long))
}

console.log("\nCPU time per request for approval: with 10,000 open, with 90,000, and the ratio")
const gated = Tool.write({
  ...shape,
  name: "gated",
  key: ({ id }) => id,
  needsApproval: true,
  run: () => Effect.succeed(1)
})
const desk = ManagedRuntime.make(Layer.merge(services, Approvals.layerMemory))
let asked = 0
const ask = (calls: number) =>
  desk.runPromise(
    effectLoop(calls, () =>
      // Each scope may have only so many open requests.
      Effect.flip(Tool.withScope(gated.call({ id: "a" }), `scope-${asked++}`)).pipe(
        Effect.filterOrFail(({ code }) => code === "approval_required")
      )
    )
  )
await ask(10_000)
const withFew = await cpuPerCall(ask, 5000)
await ask(90_000 - asked)
printRatio("in memory", withFew, await cpuPerCall(ask, 5000))
await desk.dispose()

console.log(
  "\nHeap over a million calls: half are writes with new keys, half failing reads of new tools and dependencies"
)
const runtime = ManagedRuntime.make(services)
const outcomes = { written: 0, refused: 0 }
const mixed: Call = (n) =>
  n % 2 === 0
    ? Effect.match(write.call({ id: `key-${n}` }), {
        onSuccess: () => outcomes.written++,
        onFailure: (error) => (outcomes.refused += Number(error.code === "store_unavailable"))
      })
    : Effect.ignore(
        Tool.read({ ...shape, name: `tool-${n}`, retry: { retries: 1, base: 0 }, run: () => down }).call({ id: "a" })
      )
const before = heapUsed()
for (let done = 0; done < 1_000_000; done += 250_000) {
  await runtime.runPromise(effectLoop(250_000, (n) => mixed(done + n)))
  console.log(`  after ${String(done + 250_000).padStart(7)}: ${((heapUsed() - before) / 1e6).toFixed(1)} MB`)
}
const held = await runtime.runPromise(IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity)))
console.log(
  `  ${outcomes.written} writes made, ${outcomes.refused} refused by the full store, ${held} records still held`
)
await runtime.dispose()
