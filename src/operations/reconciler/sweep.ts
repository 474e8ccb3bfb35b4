/** A sweep only finds work and queues it, so nothing that hangs can delay the next sweep. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { logProblem } from "../../telemetry/logs.ts"
import { recordInDoubt } from "../../telemetry/metrics.ts"
import { doubtOf } from "../../writes/reading.ts"
import { scanUnsettled } from "../../writes/store/access.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { makeAnnouncements } from "./announcements.ts"
import { startApprovalDuties } from "./approvals.ts"
import { startDuty } from "./duty.ts"
import { isTimeForNotice, noticeDuty } from "./notices.ts"
import { makeQueries } from "./queries.ts"
import { refusalDuty } from "./refusals.ts"
import type { Settings } from "./settings.ts"

/** Sweeps in the background until the scope closes. */
export const startSweeping = Effect.fnUntraced(function* <R>(
  settings: Settings<R>
): Effect.fn.Return<void, never, IdempotencyStore | R | Scope.Scope> {
  const store = yield* IdempotencyStore
  const notices = yield* startDuty(settings, noticeDuty(settings, store))
  const queries = yield* makeQueries(settings, settings.onNeedsPerson ? notices.enqueue : () => {})
  const announcements = yield* makeAnnouncements(settings)
  let lastSweepAt = -Infinity

  const sweepWrites = Effect.gen(function* () {
    const began = yield* Clock.currentTimeMillis
    const progressing = queries.takeProgress()
    const byTool = new Map<string, number>()
    yield* scanUnsettled(store, undefined, (record, now) => {
      const doubt = doubtOf(record, now)
      if (doubt === undefined) return true
      byTool.set(record.tool, (byTool.get(record.tool) ?? 0) + 1)
      // While a backlog is being settled, nobody is told of the writes that wait in it.
      const isInBacklog = queries.consider(record, doubt, now) && progressing.has(record.tool)
      const lastChanceAt = isInBacklog ? -Infinity : lastSweepAt
      if (notices.isDue(record, now) && isTimeForNotice(settings, record, doubt, now, lastChanceAt)) {
        notices.enqueue(record.tool, record.writeId)
      }
      announcements.watch(record, now)
      return true
    })
    lastSweepAt = began
    yield* notices.sweep
    recordInDoubt(byTool, yield* Effect.context())
    yield* announcements.findSettled
  })

  const repeat = (what: string, sweep: Effect.Effect<void, unknown>) =>
    sweep.pipe(
      Effect.catchCause((cause) => logProblem("Warn", `The reconciler could not list ${what}.`, {}, cause)),
      Effect.andThen(Effect.sleep(settings.interval)),
      Effect.forever,
      Effect.forkScoped
    )

  for (const [what, sweep] of yield* startApprovalDuties(settings)) yield* repeat(what, sweep)
  if (store.listUnconfirmed) {
    yield* repeat("the refusals to confirm", (yield* startDuty(settings, refusalDuty(settings, store))).sweep)
  }
  yield* repeat("the writes in doubt", sweepWrites)
})
