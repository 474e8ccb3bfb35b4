import { Effect, Layer, Logger, Schema } from "effect"
import type { Scope } from "effect"
import * as Core from "effect-triage"
import type { Approvals, Breaker, IdempotencyStore } from "effect-triage"
import type { Bank } from "../../examples/support/bank.ts"
import { connect, DEFAULT_TABLE } from "../../src/adapters/sql/database.ts"
import { migrateAll } from "../../src/adapters/sql/setup.ts"
import { clientAt } from "../fixtures/sqlClient.ts"
import type { Release } from "./released.ts"

type Services = IdempotencyStore.IdempotencyStore | Breaker.Breaker | Scope.Scope

/** Starts a release on a client of its own, runs `program`, and stops it. */
export const on = <A, E>({ SqlStore, Breaker }: Release, db: string, program: Effect.Effect<A, E, Services>) => {
  const services = Layer.mergeAll(Layer.provide(SqlStore.layer(), clientAt(db)), Breaker.layer(), Logger.layer([]))
  return Effect.provide(Effect.scoped(program), services, { local: true })
}

export const withApprovals = <A, E>(
  release: Release,
  db: string,
  program: Effect.Effect<A, E, Services | Approvals.Approvals>
) => on(release, db, Effect.provide(program, Layer.provide(release.SqlStore.layerApprovals(), clientAt(db))))

export const definitionOf = ({ Classify, Verdict }: Release, bank: Bank) => ({
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ orderId: Schema.String }),
  success: Schema.Struct({ receipt: Schema.String }),
  key: ({ orderId }: { readonly orderId: string }) => orderId,
  settleAfter: "1 minute" as const,
  verifyFor: 0,
  run: ({ orderId }: { readonly orderId: string }, { idempotencyKey }: Core.Tool.WriteContext) =>
    Classify.tryPromise((signal) => bank.refund({ orderId, cents: 100 }, idempotencyKey, signal)),
  verify: (_: unknown, { idempotencyKey }: Core.Tool.WriteContext) =>
    Effect.map(
      Classify.tryPromise(() => bank.find(idempotencyKey)),
      (found) => (found ? Verdict.applied(found) : Verdict.absent)
    )
})

export const refundOf = (release: Release, bank: Bank) => release.Tool.write(definitionOf(release, bank))

export const pendingKeys = ({ Confirmations }: Release) =>
  Effect.map(Confirmations.pending(), (writes) => writes.map(({ key }) => key).toSorted())

export const unanswered = Effect.fail(
  new Core.TransientError({ code: "timeout", message: "No answer.", applied: "maybe" })
)

export const prune = (release: Release, db: string) =>
  on(
    release,
    db,
    release.IdempotencyStore.IdempotencyStore.use((store) => store.prune(Date.now() + 1000))
  )

export const listed = (filter?: Core.Writes.Filter) =>
  Effect.map(Core.Writes.list(filter), (writes) => writes.map(({ key, status }) => `${key} ${status}`).toSorted())

/** Adds every table and index of this release. */
export const migrate = (db: string) => Effect.provide(Effect.flatMap(connect(DEFAULT_TABLE), migrateAll), clientAt(db))
