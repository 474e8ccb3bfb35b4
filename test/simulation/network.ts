/** The fake remote at the far end of a bad network. A request that has left a process outlives the process. */
import { Effect, Exit } from "effect"
import { PermanentError, TransientError } from "effect-triage"
import type { ToolError, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import type { Sent } from "./checker.ts"
import { LEASE_GRACE } from "./scenario.ts"
import type { Host, World } from "./world.ts"
import { Caller } from "./world.ts"

type Answer<A> = Exit.Exit<A, ToolError.Classified>

const refused = Exit.fail(new TransientError({ code: "network", message: "Refused.", applied: "no" }))
const broken = Exit.fail(new TransientError({ code: "network", message: "The connection broke." }))
const unreadable = Exit.fail(new PermanentError({ code: "internal_error", message: "The reply is not JSON." }))

export const makeNetwork = (world: World) => {
  const { simulator, dice, strikes, scenario, atOnce } = world
  const { lag } = scenario
  const { timeout } = scenario.tool
  /** Most often the bound itself, where a rule that is a little too eager shows. */
  const nearly = (bound: number) => (dice.chance(0.7) ? bound : dice.upTo(bound))
  const remote = FakeRemote.make<Sent>({
    honoursKeys: scenario.honoursKeys,
    lag: () => (lag > 0 && strikes("query lags", 2) ? nearly(lag) : 0),
    queries: () => (strikes("query fails") ? "fail" : "none"),
    sends: () =>
      strikes("rate limit") ? "rate-limit" : strikes("server error") ? "fail" : strikes("rejection") ? "reject" : "none"
  })
  const travelling = new Set<FakeRemote.Keyed>()

  const send = (host: Host, sent: Sent, idempotencyKey: string) =>
    Effect.callback<FakeRemote.Receipt, ToolError.Classified>((resume) => {
      if (host.crashed()) return world.violate(`${host.name} reached the remote after it crashed`)
      world.note?.(`call ${sent.call} sends, under key ${idempotencyKey.slice(0, 4)}`)
      if (strikes("connection refused")) return resume(refused)

      const request = { idempotencyKey }
      const reply = (answer: Answer<FakeRemote.Receipt>, delay: number) =>
        simulator.after(delay, () => {
          if (answer === broken) attemptEnds()
          // The hasty runs look for a late success, which needs the other owners to be awake.
          const exposed = !scenario.hasty || Exit.isSuccess(answer)
          if (exposed && strikes("stall past a lease", scenario.hasty ? 2 : 1)) world.stall(host, scenario.span)
          else world.endanger(host, 0.5)
          host.deliver(() => resume(answer))
        })
      const arrive = () => {
        if (!travelling.delete(request)) return
        const answer = atOnce(remote.send(sent, request))
        world.note?.(
          `call ${sent.call}'s request arrives: ${Exit.isSuccess(answer) ? answer.value.receipt : "no effect"}`
        )
        if (strikes("reply lost")) return
        const heard = strikes("reply unreadable") ? unreadable : strikes("run dies") ? Exit.die("A bug.") : answer
        reply(heard, strikes("reply slow") ? dice.between(1, timeout * 1.2) : dice.upTo(20))
      }
      // This is what makes `settleAfter` truthful: a request arrives within `lateBy` of its attempt's end, or never.
      const lateness = nearly(scenario.lateBy)
      const attemptEnds = () => {
        if (travelling.has(request)) simulator.after(lateness, arrive)
      }

      if (!strikes("request lost")) {
        travelling.add(request)
        simulator.after(timeout, attemptEnds)
        if (!strikes("late commit")) simulator.after(dice.upTo(strikes("request slow") ? timeout : 20), arrive)
      }
      if (strikes("connection broken")) reply(broken, dice.upTo(timeout))
      world.endanger(host, 0.5)
      return Effect.suspend(() =>
        Effect.delay(Effect.sync(attemptEnds), strikes("run slow to stop") ? dice.between(1, 2 * LEASE_GRACE) : 0)
      )
    })

  const run = (host: Host) => (params: { readonly cents: number }, context: FakeRemote.Keyed) =>
    Caller.use((caller) => {
      if (caller === undefined || caller.inquiry) {
        world.violate("an inquiry or the reconciler sent a write")
        return Effect.never
      }
      caller.firstSentAt ??= simulator.now()
      const sent = { write: caller.write, cents: params.cents, call: caller.id, at: caller.firstSentAt }
      return Effect.tap(send(host, sent, context.idempotencyKey), () => Effect.sync(() => (caller.succeeded = true)))
    })

  const verify =
    (host: Host) =>
    (_params: unknown, { idempotencyKey }: FakeRemote.Keyed) =>
      Effect.callback<Verdict.Verdict<FakeRemote.Receipt>, ToolError.Classified>((resume) => {
        if (host.crashed()) return world.violate(`${host.name} reached the remote after it crashed`)
        const latency = () => (strikes("query slow") ? dice.between(1, timeout) : dice.upTo(20))
        if (strikes("query lost")) return
        simulator.after(latency(), () => {
          const ask = scenario.verify === "cancel" ? remote.cancel : remote.verify
          const answer = atOnce(ask({ write: 0, cents: 0, call: 0, at: 0 }, { idempotencyKey }))
          world.note?.(
            `${host.name} asks about ${idempotencyKey.slice(0, 4)}: ${Exit.isSuccess(answer) ? answer.value._tag : "fails"}`
          )
          simulator.after(latency(), () => {
            world.endanger(host, 0.1)
            host.deliver(() => resume(answer))
          })
        })
      })

  return {
    run,
    verify,
    ledger: () => Effect.runSync(atOnce(remote.ledger)),
    isTravelling: (idempotencyKey?: string) =>
      [...travelling].some((request) => idempotencyKey === undefined || request.idempotencyKey === idempotencyKey)
  }
}
