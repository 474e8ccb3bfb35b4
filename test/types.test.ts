// `npm run typecheck` judges this file: a line under @ts-expect-error must fail to compile.
import { describe, expectTypeOf, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema } from "effect"
import type { DangerousError, PermanentError, TransientError } from "effect-triage"
import { Breaker, IdempotencyStore, Reconciler, Retry, Tool, Toolbox, ToolError, Verdict } from "effect-triage"

class Bank extends Context.Service<Bank, { readonly balance: number }>()("test/Bank") {}
class Cache extends Context.Service<Cache, { readonly balance: number }>()("test/Cache") {}

const shape = { description: "", parameters: Schema.Struct({ id: Schema.String }), success: Schema.Finite }
const read = Tool.read({ ...shape, name: "read", run: () => Effect.succeed(1) })
const write = Tool.write({ ...shape, name: "write", key: ({ id }) => id, run: () => Effect.succeed(1) })
const params = { id: "a" }
const zero = () => Effect.succeed(0)
const runnable = <A, E>(effect: Effect.Effect<A, E>) => effect

describe("the types", () => {
  it("give a read no DangerousError and no need of a store", () => {
    expectTypeOf(read.call(params)).toEqualTypeOf<
      Effect.Effect<number, TransientError | PermanentError, Breaker.Breaker>
    >()
  })

  it("give a write all three colours and the need of a store", () => {
    expectTypeOf(write.call(params)).toEqualTypeOf<
      Effect.Effect<
        number,
        TransientError | PermanentError | DangerousError,
        Breaker.Breaker | IdempotencyStore.IdempotencyStore
      >
    >()
    const withBreaker = Effect.provide(write.call(params), Breaker.layer())
    // @ts-expect-error there is no store
    void runnable(withBreaker)
    void runnable(Effect.provide(withBreaker, IdempotencyStore.layerMemory))
  })

  it("refuse a handler that forgets a colour", () => {
    const two = { TransientError: zero, PermanentError: zero }
    // @ts-expect-error DangerousError is forgotten
    void write.call(params).pipe(ToolError.handle(two))
    // @ts-expect-error DangerousError is forgotten
    void write.call(params).pipe(ToolError.handle({ TransientError: zero, PermanentError: zero }))
    // @ts-expect-error DangerousError is forgotten
    void ToolError.handle(write.call(params), two)
    // @ts-expect-error PermanentError is forgotten
    void read.call(params).pipe(ToolError.handle({ TransientError: zero }))
    const storedHandler = ToolError.handle(two)
    expectTypeOf(storedHandler(read.call(params))).toEqualTypeOf<Effect.Effect<number, never, Breaker.Breaker>>()
    // @ts-expect-error DangerousError is forgotten
    void storedHandler(write.call(params))
    expectTypeOf(read.call(params).pipe(ToolError.handle(two))).toEqualTypeOf<
      Effect.Effect<number, never, Breaker.Breaker>
    >()
  })

  it("remove handled colours, and keep other errors and what the handlers add", () => {
    const handled = Effect.andThen(write.call(params), Effect.fail("other" as const)).pipe(
      ToolError.handle({
        TransientError: (error) => Effect.succeed(error.attempts),
        PermanentError: () => Bank.useSync(() => "orange"),
        DangerousError: (error) => Effect.fail(error.writeId.length)
      })
    )
    expectTypeOf<Effect.Success<typeof handled>>().toEqualTypeOf<number | string | undefined>()
    expectTypeOf<Effect.Error<typeof handled>>().toEqualTypeOf<"other" | number>()
    expectTypeOf<Bank>().toExtend<Effect.Services<typeof handled>>()
  })

  it("refuse a run that fails with an unclassified error, or with a red one", () => {
    const unclassified = () => Effect.tryPromise(() => Promise.resolve(1))
    // @ts-expect-error UnknownError has no colour
    const bad = Tool.read({ ...shape, name: "bad", run: unclassified })
    // @ts-expect-error UnknownError has no colour
    Tool.write({ ...shape, name: "bad", key: ({ id }) => id, run: unclassified })
    // @ts-expect-error a write inside a read would be retried
    Tool.read({ ...shape, name: "bad", run: (given) => write.call(given) })
    // @ts-expect-error the result does not fit `success`
    Tool.read({ ...shape, name: "bad", run: () => Effect.succeed("one") })
    expectTypeOf(bad.kind).toEqualTypeOf<"read">()
  })

  it("carry the services of run, fallback and verify to the toolbox and the reconciler", () => {
    const run = () => Bank.useSync((bank) => bank.balance)
    const cached = Tool.read({ ...shape, name: "a", run, fallback: () => Cache.useSync((cache) => cache.balance) })
    const verify = () => Cache.useSync((cache) => (cache.balance ? Verdict.applied(1) : Verdict.absent))
    const verified = Tool.write({ ...shape, name: "b", key: ({ id }) => id, run, verify })
    type Needs = Bank | Cache | Breaker.Breaker | IdempotencyStore.IdempotencyStore
    expectTypeOf(Toolbox.make(cached, verified)).toEqualTypeOf<Toolbox.Toolbox<Needs>>()
    expectTypeOf(Toolbox.make(read)).toEqualTypeOf<Toolbox.Toolbox<Breaker.Breaker>>()
    expectTypeOf(Reconciler.layer({ tools: [verified] })).toEqualTypeOf<Layer.Layer<never, never, Needs>>()
  })

  it("keep an effect's error type through a retry", () => {
    const effect = Effect.fail("other" as const)
    expectTypeOf(effect.pipe(Retry.transient())).toEqualTypeOf<typeof effect>()
  })
})
