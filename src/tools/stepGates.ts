/** What the runs and the sequences around a write ask of it, and what they learn from it. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Classified, ToolError } from "../errors/colours.ts"
import { transient } from "../errors/construct.ts"
import { writeIdOfApproval } from "../writes/approvals/request.ts"
import type { WriteCall } from "../writes/definition.ts"
import { requireConfirmed } from "../writes/refusal.ts"
import type { Written } from "../writes/replay.ts"
import type { Call } from "./call.ts"
import { runsAround, stepsAround } from "./call.ts"
import { awaitBranches, closePath, extendPath } from "./path/follow.ts"
import { answerFromPath, beginStep, noteMade, noteNotMade } from "./path/step.ts"
import { heldBack, holdOf, noteEnding, takeOverHold, waitIfEnding } from "./run.ts"

export interface StepGates<A, R> {
  /** Whether the write is likely to be held back, and so should read its record before it claims. */
  readonly readsFirst: boolean
  /** Fails while an earlier write waits for a person, or its refusal is not confirmed. */
  readonly admit: Effect.Effect<void, Classified>
  /** Fails if the write would be on a second path. There is none if the write is on no path. */
  readonly enterPaths: Effect.Effect<void, Classified> | undefined
  /** Run it just before the claim. It saves each path up to this write, unless `enterPaths` has. */
  readonly savePaths: Effect.Effect<void, Classified> | undefined
  /** Runs the write as a step. */
  readonly around: (write: Effect.Effect<Written<A>, ToolError, R>) => Effect.Effect<Written<A>, ToolError, R>
}

const overturned = (tool: string, earlier: string, wasUnread: boolean) =>
  transient({
    code: wasUnread ? "store_unavailable" : "server_error",
    applied: "no",
    message: `${tool} was not sent, because the earlier step ${earlier} seemed to fail, and may have been made. Ask again.`
  })

/** There are none for a write that is called by itself. */
export const stepGatesOf = <P, A, R>(call: Call, writeCall: WriteCall<P, A, R>): StepGates<A, R> | undefined => {
  const runs = runsAround(call)
  if (runs.length === 0) return undefined
  const { write, intent, status, store, deadlineAt } = writeCall
  if (write.isIdempotent) for (const run of runs) takeOverHold(run, intent)
  const enclosing = stepsAround(call)
  const onPaths = [...new Set(enclosing.flatMap(({ paths }) => paths))].map((path) => beginStep(path, intent))
  /** The error with which an earlier step last stopped the write. It is no refusal of the write itself. */
  let stoppedBy: Classified | undefined

  const cutShort = (error: Classified) => {
    for (const steps of enclosing) steps.cutShortBy ??= error
    return Effect.fail((stoppedBy = error))
  }
  const refuseIfHeld = Effect.suspend(() => {
    const hold = runs.map((run) => holdOf(run, intent)).find((found) => found !== undefined)
    const error = hold ? heldBack(hold) : enclosing.find(({ cutShortBy }) => cutShortBy)?.cutShortBy
    return error ? cutShort(error) : (waitIfEnding(runs) ?? Effect.void)
  })
  // The code has passed the refusal over. If the next run sent that write again, it could get a new refusal that needs
  // confirming, and never reach this step.
  const saveRefusals = Effect.ignore(Effect.forEach(onPaths, ({ path }) => closePath(path)))
  const confirmEarlierRefusals = Effect.gen(function* () {
    for (const [writeId, { tool, isUnread, stands }] of enclosing.flatMap(({ unconfirmed }) => [...unconfirmed])) {
      if (writeId === intent.writeId || !enclosing.some(({ unconfirmed }) => unconfirmed.has(writeId))) continue
      if (!(yield* Effect.tapError(stands(deadlineAt), () => saveRefusals)))
        return yield* cutShort(overturned(intent.tool, tool, isUnread))
      for (const { unconfirmed } of enclosing) unconfirmed.delete(writeId)
    }
  })
  const hasUnconfirmed = () => enclosing.some(({ unconfirmed }) => unconfirmed.size > 0)
  const admit = Effect.suspend(() =>
    hasUnconfirmed()
      ? refuseIfHeld.pipe(Effect.andThen(confirmEarlierRefusals), Effect.andThen(refuseIfHeld))
      : refuseIfHeld
  )

  // A wrapper that only makes its tool's own write has one path already, so that write costs no commit more.
  const isPlainWrapper = enclosing.every(({ of }) => of?.kind !== "sequence") && call.isHandedOn
  const extendPaths = Effect.fnUntraced(function* (isClaimNext: boolean) {
    const fiberId = yield* Effect.fiberId
    const isBranch = enclosing.some((steps) => steps.paths.length > 0 && steps.fiberId !== fiberId)
    for (const onPath of onPaths) {
      const { entries, begun, steps } = onPath.path
      if (isPlainWrapper && entries + steps.size === 0 && begun === 1) continue
      if (isClaimNext && onPath.isSaved) continue
      let detour = yield* extendPath(onPath, store, isClaimNext)
      const leftOut = detour?.leftOut
      if (isBranch && leftOut) {
        const hasArrived = () => leftOut.every(({ writeId }) => onPath.path.asks.has(writeId))
        if (yield* awaitBranches(hasArrived, write.timeout, deadlineAt)) {
          detour = yield* extendPath(onPath, store, isClaimNext)
        }
      }
      if (detour) return yield* detour.isOffPath ? cutShort(detour.error) : detour.error
    }
  })

  const noteEnd = (exit: Exit.Exit<Written<A>, ToolError>) =>
    Effect.withFiber((fiber) => {
      const error = Exit.isFailure(exit) ? Option.getOrUndefined(Cause.findErrorOption(exit.cause)) : undefined
      for (const run of runs) noteEnding(run, status, error)
      const stands = (until: number) =>
        Effect.provideContext(requireConfirmed(writeCall, until), fiber.context) as Effect.Effect<boolean, Classified>
      // A call that has not seen its record cannot know whether an earlier call has made the write.
      const mayBeUnread = Exit.isFailure(exit) && (error === undefined || error.code === "store_unavailable")
      const isUnread = mayBeUnread && status.idempotencyKey === undefined
      for (const steps of enclosing) {
        if (isUnread || (status.state !== "applied" && status.confirmAt !== undefined)) {
          steps.unconfirmed.set(intent.writeId, { tool: intent.tool, isUnread, stands })
        } else if (status.idempotencyKey !== undefined) steps.unconfirmed.delete(intent.writeId)
        if (--steps.underWay === 0) steps.idle.openUnsafe()
      }
      if (Exit.isSuccess(exit)) return Effect.forEach(onPaths, (onPath) => noteMade(onPath, writeCall, exit.value))

      const isRefused = status.state === "unsent" && call.maySend && error !== stoppedBy
      for (const onPath of onPaths) {
        noteNotMade(onPath, status, isRefused && error?._tag !== "DangerousError" ? error : undefined)
        const approvalId = error?.code === "approval_required" ? error.approvalId : undefined
        if (approvalId !== undefined) onPath.path.awaited.set(writeIdOfApproval(approvalId), approvalId)
      }
      return Effect.void
    })

  /** A failure interrupts the steps beside it. If the sequence now waits for a person, their sends end first. */
  const failAfterSiblings = (error: ToolError) => {
    // If the record cannot be read, the write is still as much in doubt as when this run last saw it.
    const known = runs.map(({ holds }) => holds.get(intent.writeId)).find((hold) => hold?.state === "in_doubt")
    const isUninformed = status.idempotencyKey === undefined && error._tag !== "DangerousError"
    const told = Effect.fail(isUninformed ? (known?.error ?? error) : error)
    const held = enclosing.filter(({ run, cutShortBy }) => run.holds.size > 0 || cutShortBy)
    return Effect.andThen(
      Effect.forEach(held, ({ idle }) => idle.await),
      told
    )
  }

  const around: StepGates<A, R>["around"] = (own) => {
    const answered = Effect.gen(function* () {
      for (const onPath of onPaths) {
        const written = yield* answerFromPath(onPath, writeCall)
        if (written) return written
      }
      return yield* own
    })
    const counted = Effect.uninterruptibleMask((restore) => {
      for (const steps of enclosing) if (steps.underWay++ === 0) steps.idle.closeUnsafe()
      return Effect.onExit(restore(onPaths.length > 0 ? answered : own), noteEnd)
    })
    return Effect.catch(counted, failAfterSiblings)
  }

  return {
    readsFirst: onPaths.length > 0 || hasUnconfirmed() || runs.some(({ holds }) => holds.size > 0),
    admit: Effect.mapError(admit, (error) => (stoppedBy = error)),
    enterPaths: onPaths.length > 0 ? extendPaths(false) : undefined,
    savePaths: onPaths.length > 0 ? extendPaths(true) : undefined,
    around
  }
}
