/** The tool's own code, and the bad network between it and the remote. A request outlives the process that sent it. */
import { Effect, Exit } from "effect"
import { Classify, PermanentError, TransientError } from "effect-triage"
import type { Tool, ToolError, Verdict } from "effect-triage"
import type { FakeRemote } from "effect-triage/testing"
import { CurrentSend } from "../../src/writes/currentSend.ts"
import type { Sent } from "./facts.ts"
import type { Answer, Remote, Reply } from "./remote.ts"
import { LEASE_GRACE, needsApproval } from "./scenario.ts"
import type { Host, World } from "./world.ts"
import { Caller } from "./world.ts"

interface Params {
  readonly cents: number
}

const refused = Exit.fail(new TransientError({ code: "network", message: "Refused.", applied: "no" }))
const broken = Exit.fail(new TransientError({ code: "network", message: "The connection broke." }))
const unreadable = Exit.fail(new PermanentError({ code: "internal_error", message: "The reply is not JSON." }))

/** What `Classify` makes of a client that throws the status of its last request. */
const thrown = (status: number) => Exit.fail(Classify.error(Object.assign(new Error(`Got ${status}.`), { status })))
const inferredRefusals = [thrown(429), thrown(400)] as const

export const makeNetwork = (world: World, remote: Remote) => {
  const { simulator, dice, strikes, scenario } = world
  const { timeout } = scenario.tool
  const requests: Array<Sent> = []
  const refusalsInferred: Array<Sent> = []
  const sentUnder = new Map<string, Sent>()
  const travelling = new Set<FakeRemote.Keyed>()

  const send = (host: Host, sent: Sent, idempotencyKey: string) =>
    Effect.callback<Reply, ToolError.Classified>((resume) => {
      if (host.crashed()) return world.violate(`${host.name} reached the remote after it crashed`)
      world.note?.(`call ${sent.call} sends, under key ${idempotencyKey.slice(0, 4)}`)
      requests.push(sent)
      sentUnder.set(idempotencyKey, sent)
      if (strikes("connection refused")) return resume(refused)

      const request = { idempotencyKey }
      const reply = (answer: Answer<Reply>, delay: number) =>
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
        const isRefused = strikes("inferred refusal")
        const answer = isRefused ? dice.pick(...inferredRefusals) : remote.receive(sent, idempotencyKey)
        world.note?.(`call ${sent.call}'s request arrives: ${Exit.isSuccess(answer) ? "taken" : "no effect"}`)
        if (isRefused || sent.hidden) refusalsInferred.push(sent)
        if (strikes("reply lost")) return
        const shown = sent.hidden ? dice.pick(...inferredRefusals) : answer
        const heard = strikes("reply unreadable") ? unreadable : strikes("run dies") ? Exit.die("A bug.") : shown
        reply(heard, strikes("reply slow") ? dice.between(1, timeout * 1.2) : dice.upTo(20))
      }
      // This is what makes `settleAfter` truthful: a request arrives within `lateBy` of its attempt's end, or never.
      const lateness = dice.nearly(scenario.lateBy)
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

  const run = (host: Host) => {
    const running = new Set<object>()
    return ({ cents }: Params, { idempotencyKey, occurrence }: Tool.RunContext) =>
      Effect.withFiber((fiber) => {
        const caller = fiber.getRef(Caller)
        if (caller === undefined || caller.inquiry) {
          world.violate("an inquiry or the reconciler sent a write")
          return Effect.never
        }
        const { id: call, write, began: callBegan } = caller
        if (scenario.checks && !caller.checked) world.violate(`call ${call} sent without passing its check`)
        if (occurrence !== caller.occurrence) world.violate(`call ${call} ran as another occurrence`)
        const atOnce = running.add(fiber).size
        if (atOnce > scenario.tool.concurrency) world.violate(`${host.name} ran ${atOnce} writes at once`)
        // An interruption can come before the finalizer below is in place.
        fiber.addObserver(() => running.delete(fiber))

        const hides = strikes("hidden send")
        const attempt = fiber.getRef(CurrentSend)
        // What `SendWatch` does when it sees the first of a client's two requests.
        if (hides && scenario.watchesSends && attempt) attempt.changes++
        const at = (caller.firstSentAt ??= simulator.now())
        const about = { write, occurrence, cents, needsApproval: needsApproval(scenario, caller) }
        return send(
          host,
          { ...about, call, callBegan, awaited: caller.awaited, at, hidden: hides },
          idempotencyKey
        ).pipe(Effect.ensuring(Effect.sync(() => running.delete(fiber))))
      })
  }

  const ask = (host: Host, { idempotencyKey, handle }: Tool.VerifyContext) =>
    Effect.callback<Verdict.Verdict<FakeRemote.Receipt>, ToolError.Classified>((resume) => {
      if (host.crashed()) return world.violate(`${host.name} reached the remote after it crashed`)
      const latency = () => (strikes("query slow") ? dice.between(1, timeout) : dice.upTo(20))
      if (strikes("query lost")) return
      simulator.after(latency(), () => {
        const answer = remote.query(idempotencyKey, handle)
        world.note?.(
          `${host.name} asks about ${idempotencyKey.slice(0, 4)}: ${Exit.isSuccess(answer) ? answer.value._tag : "fails"}`
        )
        simulator.after(latency(), () => {
          world.endanger(host, 0.1)
          host.deliver(() => resume(answer))
        })
      })
    })

  const verify = (host: Host) => (params: Params, context: Tool.VerifyContext) =>
    Caller.use((caller) => {
      const sent = sentUnder.get(context.idempotencyKey)
      if (sent && (sent.cents !== params.cents || sent.occurrence !== context.occurrence)) {
        world.violate(`${host.name} asked about a key with the parameters of another request`)
      }
      if (caller === undefined) return ask(host, context)
      caller.unanswered = true
      return Effect.tap(ask(host, context), () => Effect.sync(() => (caller.unanswered = false)))
    })

  const check = () =>
    Caller.use((caller) => {
      const wait = strikes("check slow") ? dice.between(1, timeout * 1.2) : dice.upTo(20)
      const answer = Effect.suspend(() => {
        const refuses = strikes("check refuses")
        if (caller && refuses) caller.refusedAt = simulator.now()
        if (refuses) return dice.pick<Answer<boolean>>(Exit.succeed(false), broken, Exit.die("A bug."))
        if (caller) Object.assign(caller, { checked: true, refusedAt: undefined })
        return Exit.succeed(true)
      })
      return Effect.delay(answer, wait)
    })

  const approvalRule = () =>
    Caller.use((caller) =>
      strikes("approval rule fails") ? broken : Effect.succeed(!caller || needsApproval(scenario, caller))
    )

  return {
    run,
    verify,
    check,
    approvalRule,
    requests,
    refusalsInferred,
    isTravelling: (idempotencyKey?: string) =>
      remote.isRunning(idempotencyKey) ||
      [...travelling].some((request) => idempotencyKey === undefined || request.idempotencyKey === idempotencyKey)
  }
}
