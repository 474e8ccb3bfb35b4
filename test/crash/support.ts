import { fork } from "node:child_process"
import { once } from "node:events"
import { Clock, Effect } from "effect"
import type { Bank } from "../../examples/support/bank.ts"
import { bundled } from "../support/bundle.ts"

export type Point =
  | "before the claim"
  | "after the claim"
  | "after the send"
  | "before the result is stored"
  | "after the result is stored"

export type CreditPoint = "after its record" | "after its statement" | "before the commit" | "after the commit"

export interface Job {
  readonly db: string
  readonly bank: string
  readonly orders: ReadonlyArray<string>
  readonly concurrency?: number
  readonly dieAt?: Point | CreditPoint
  /** Gives store credit for each order, in place of a refund. */
  readonly credits?: boolean
}

/** Starts a worker, and waits until it has loaded. It does not touch the database before `work`. */
export const startWorker = Effect.gen(function* () {
  const program = yield* Effect.promise(() => bundled(new URL("worker.ts", import.meta.url)))
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(program, { execArgv: ["--no-warnings"] })),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  const closed = once(child, "close")
  yield* Effect.promise(() => Promise.race([once(child, "message"), closed]))
  const work = (job: Job) =>
    Effect.promise(async () => {
      let receipts: unknown
      child.once("message", (message) => (receipts = message)).send(job)
      const [code, signal] = await closed
      return { code, signal, receipts }
    })
  return { work, kill: () => child.kill("SIGKILL") }
})

/** Runs an effect as if an hour had passed, so that leases and `settleAfter` are over. Its waits stay real. */
export const anHourLater = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.clockWith((clock) => {
    const now = () => clock.currentTimeMillisUnsafe() + 3_600_000
    const later = Object.assign(Object.create(clock), {
      currentTimeMillisUnsafe: now,
      currentTimeMillis: Effect.sync(now)
    })
    return Effect.provideService(effect, Clock.Clock, later)
  })

export const ordersUpTo = (count: number): Array<string> => Array.from({ length: count }, (_, n) => `order-${n}`)

export const receiptsOf = (bank: Bank): Record<string, string> =>
  Object.fromEntries(bank.ledger.map(({ orderId, receipt }) => [orderId, receipt]))
