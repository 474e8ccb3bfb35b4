/** One test on the memory store, SQLite and PostgreSQL, and what the tests of approvals have in common. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import type { Scope } from "effect"
import { Approvals, Breaker, IdempotencyStore, Tool } from "effect-triage"
import type { ToolError } from "effect-triage"
import type { FakeRemote } from "effect-triage/testing"
import { applicationAt } from "../../operations/business/application.ts"
import { describeOnBoth } from "../../support/postgresAndSqlite.ts"
import { refundBasics } from "../../support/writes.ts"

export const large = { orderId: "A-17", cents: 25_000 }

export const finance = { by: "finance" }

export const customer = { by: "customer", note: "Wrong order" }

export const gated = (remote: Pick<FakeRemote.FakeRemote<typeof large>, "send">) =>
  Tool.write({ ...refundBasics, run: remote.send, needsApproval: ({ cents }) => cents > 10_000 && "Over $100" })

/** Makes a call that must stop for approval, and gives the request's id. */
export const request = <A, R>(call: Effect.Effect<A, ToolError.ToolError, R>) =>
  Effect.map(Effect.flip(call), (error) => {
    expect(error).toMatchObject({ code: "approval_required" })
    return error._tag === "PermanentError" ? (error.approvalId ?? "") : ""
  })

export const granted = <A, R>(call: Effect.Effect<A, ToolError.ToolError, R>) =>
  Effect.tap(request(call), (approvalId) => Approvals.grant(approvalId, finance))

/** `"ok"`, or the error's code. */
export const endOf = <A, E extends { readonly code: string }, R>(self: Effect.Effect<A, E, R>) =>
  Effect.match(self, { onSuccess: () => "ok", onFailure: ({ code }) => code })

export type Services = Approvals.Approvals | IdempotencyStore.IdempotencyStore | Breaker.Breaker

type Test = (name: string, body: () => Effect.gen.Return<unknown, unknown, Services | Scope.Scope>) => void

export const inMemory = Layer.mergeAll(Approvals.layerMemory, IdempotencyStore.layerMemory, Breaker.layer())

/** The tests run on the real clock, each with empty stores. */
export const onEveryStore = (name: string, suite: (test: Test) => void): void => {
  const testOn =
    (stores: () => Promise<Layer.Layer<Services, unknown>>): Test =>
    (title, body) =>
      it.live(title, () =>
        Effect.flatMap(Effect.promise(stores), (layer) =>
          Effect.provide(Effect.scoped(Effect.gen(body)), Layer.merge(layer, Logger.layer([])))
        )
      )
  describe(`${name} in memory`, () => suite(testOn(async () => inMemory)))
  describeOnBoth(name, ({ fresh }) => suite(testOn(async () => applicationAt(await fresh()))))
}
