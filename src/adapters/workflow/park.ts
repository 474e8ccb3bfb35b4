/** How a workflow waits until a hold is over. */
import * as Clock from "effect/Clock"
import { ShardingConfig } from "effect/cluster/ShardingConfig"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as DurableClock from "effect/workflow/DurableClock"
import * as Workflow from "effect/workflow/Workflow"
import { WorkflowEngine } from "effect/workflow/WorkflowEngine"
import type { Classified } from "../../errors/colours.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import { writeIdOfApproval } from "../../writes/approvals/request.ts"
import { shownVersionOf } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Hold } from "./hold.ts"
import { approvalStore, freezesInForce, isOpenRequest, readApproval } from "./hold.ts"
import type { Engine } from "./memos.ts"
import { optionalStore, readRecord } from "./records.ts"
import { watch, WATCH_INTERVAL } from "./watch.ts"

/** Two ways to learn that one part of a hold is over: wait for it, or look once. */
interface End {
  readonly wait: Effect.Effect<void>
  readonly hasCome: Effect.Effect<boolean, Classified>
}

const doubtEnds = ({ writeId, version }: NonNullable<Hold["doubt"]>): End => {
  const isOver = (record: WriteRecord | undefined) => record === undefined || shownVersionOf(record) !== version
  return {
    wait: Effect.flatMap(optionalStore, (store) => (store ? watch(store, writeId, isOver) : Effect.never)),
    hasCome: Effect.map(readRecord(writeId), isOver)
  }
}

const approvalEnds = (approvalId: string): End => {
  const writeId = writeIdOfApproval(approvalId)
  const isOver = (record: ApprovalRecord | undefined) => !isOpenRequest(record, approvalId)
  return {
    wait: Effect.flatMap(approvalStore, (store) => (store ? watch(store, writeId, isOver) : Effect.void)),
    hasCome: Effect.map(readApproval(approvalId), isOver)
  }
}

const freezeEnds = (freezes: ReadonlyArray<string>): End => {
  const hasCome = Effect.map(freezesInForce, (inForce) => freezes.some((freeze) => !inForce.includes(freeze)))
  const looks = Effect.orElseSucceed(hasCome, () => false)
  const schedule = Schedule.spaced(WATCH_INTERVAL)
  return { wait: Effect.asVoid(Effect.repeat(looks, { schedule, until: (isOver) => isOver })), hasCome }
}

const timeEnds = (until: number): End => ({
  wait: Effect.flatMap(Clock.currentTimeMillis, (now) => (now < until ? Effect.sleep(until - now) : Effect.void)),
  hasCome: Effect.map(Clock.currentTimeMillis, (now) => now >= until)
})

const endsOf = (holds: ReadonlyArray<Hold>): ReadonlyArray<End> =>
  holds.flatMap(({ until, doubt, approvalId, freezes }) => [
    ...(until === undefined ? [] : [timeEnds(until)]),
    ...(doubt === undefined ? [] : [doubtEnds(doubt)]),
    ...(approvalId === undefined ? [] : [approvalEnds(approvalId)]),
    ...(freezes === undefined ? [] : [freezeEnds(freezes)])
  ])

/** How many waits each engine has in memory. The user makes the engine's Layer, so no service of ours can count them. */
const parked = new WeakMap<object, number>()

/** The share of a runner's `maxResidentEntities` that parked workflows may take. The rest is for those that can go on. */
const SHARE_FOR_PARKING = 0.8

/** The memory engine has no such setting, so it parks as many as a runner with Effect's default. */
const DEFAULT_RESIDENT_ENTITIES = 10_000

const SUSPENDED_FOR = 5 * 60_000

const roomForParking: Effect.Effect<number> = Effect.map(Effect.serviceOption(ShardingConfig), (config) => {
  const most = Option.isSome(config) ? config.value.maxResidentEntities : DEFAULT_RESIDENT_ENTITIES
  return most === "unbounded" ? Infinity : Math.floor(most * SHARE_FOR_PARKING)
})

/** Whether a wait may suspend its workflow. A wait in a finalizer, such as that of an undo, cannot. */
export interface Parking {
  readonly maySuspend: boolean
}

/**
 * Waits in memory until any of the holds is over. The run stays unfinished, so after a crash the engine replays it by
 * itself, up to this wait. If the runner has no room, the workflow suspends instead, and looks again every 5 minutes.
 */
export const park = Effect.fnUntraced(function* (
  name: string,
  holds: ReadonlyArray<Hold>,
  { maySuspend }: Parking
): Effect.fn.Return<void, never, Engine> {
  const engine = yield* WorkflowEngine
  const count = (change: number) => void parked.set(engine, (parked.get(engine) ?? 0) + change)
  const room = maySuspend ? yield* roomForParking : Infinity
  const ends = endsOf(holds)
  while ((parked.get(engine) ?? 0) >= room) {
    for (const { hasCome } of ends) if (yield* Effect.orElseSucceed(hasCome, () => false)) return
    const period = Math.floor((yield* Clock.currentTimeMillis) / SUSPENDED_FOR)
    yield* DurableClock.sleep({ name: `${name}/${period}`, duration: SUSPENDED_FOR, inMemoryThreshold: 0 })
    // The sleep returns only if this period's timer has rung already, on a runner whose clock is ahead of ours.
    yield* Effect.sleep(1000)
  }
  yield* Effect.acquireUseRelease(
    Effect.sync(() => count(1)),
    () => likeAnActivity(Effect.raceAllFirst(ends.map(({ wait }) => wait))),
    () => Effect.sync(() => count(-1))
  )
})

/** A branch that suspends its workflow first waits for the Activities of other branches. This makes it wait for `self`. */
export const likeAnActivity = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Engine> =>
  Workflow.wrapActivityResult(self, () => false)
