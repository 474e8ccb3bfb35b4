import { fork } from "node:child_process"
import { once } from "node:events"
import { it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import type { Scope } from "effect"
import { Approvals, Breaker, IdempotencyStore, Writes } from "effect-triage"
import type { ToolError } from "effect-triage"
import { bundled } from "../support/bundle.ts"
import type { Refund } from "../support/writes.ts"

export const goodwill = {
  name: "goodwill",
  max: 300,
  window: "24 hours",
  amount: ({ cents }: typeof Refund.Type) => cents
} as const

export const signed = { by: "on-call", note: "The agent is looping." }

const services = Layer.mergeAll(IdempotencyStore.layerMemory, Approvals.layerMemory, Breaker.layer(), Logger.layer([]))

/** A test on a fresh memory store, with the test clock. */
export const inMemory = (
  name: string,
  body: () => Effect.gen.Return<unknown, unknown, Layer.Success<typeof services> | Scope.Scope>
) => it.effect(name, () => Effect.provide(Effect.gen(body), services))

/** `"ok"`, or the code of the failure. */
export const endOf = <A, R>(call: Effect.Effect<A, ToolError.ToolError, R>) =>
  Effect.match(call, { onSuccess: () => "ok", onFailure: ({ code }) => code })

export const used = Effect.map(Writes.spending(), (totals) => totals.map((total) => total.used))

export const withStore = (change: (store: IdempotencyStore.Service) => Partial<IdempotencyStore.Service>) =>
  Effect.updateService(IdempotencyStore.IdempotencyStore, (store) => ({ ...store, ...change(store) }))

/** Starts a program of this folder, and waits for its first message. It is killed when the scope closes. */
export const startProcess = Effect.fnUntraced(function* (file: string, ...args: Array<string>) {
  const program = yield* Effect.promise(() => bundled(new URL(file, import.meta.url)))
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(program, args, { execArgv: ["--no-warnings"] })),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  yield* Effect.promise(() => Promise.race([once(child, "message"), once(child, "close")]))
  return child
})
