/** The other side of every tool in the shop, and the bad network on the way to it. It never lies. */
import { Effect, Exit } from "effect"
import { Classify, PermanentError, TransientError, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import type { Host, World } from "../world.ts"
import type { Journal, Request, Subject } from "./facts.ts"
import { isAbout, nameOf, setsState } from "./facts.ts"
import type { Plan } from "./plan.ts"
import { TIMEOUT } from "./plan.ts"

export interface Receipt {
  readonly receipt: string
  readonly fee: number
}

type Answer<A> = Exit.Exit<A, ToolError.Classified>

const busy = Exit.fail(new TransientError({ code: "rate_limited", message: "The bank is busy." }))
const failed = Exit.fail(new TransientError({ code: "server_error", message: "The bank failed." }))
const rejected = Exit.fail(new PermanentError({ code: "business_reject", message: "The bank rejected it." }))

/** What `Classify` makes of a client that has resent by itself, and throws the status of its last request. */
const thrown = (status: number) => Exit.fail(Classify.error(Object.assign(new Error(`Got ${status}.`), { status })))
const inferredRefusals = [thrown(429), thrown(401)] as const

export const receiptOf = ({ receipt = "" }: Request): Receipt => ({ receipt, fee: 1 })

export type Bank = ReturnType<typeof makeBank>

export const makeBank = (world: World<Plan>, { requests }: Journal) => {
  const { simulator, dice, strikes, scenario } = world
  const { now } = simulator
  const travelling = new Set<Request>()
  const showsAt = new Map<Request, number>()

  const findings: Array<{ readonly host: Host; readonly order: string }> = []

  const landingUnder = (key: string) => requests.find((one) => one.idempotencyKey === key && showsAt.has(one))

  /** From now on the library may know what became of every request so far for this write. */
  const reveal = (subject: Subject) => {
    for (const request of requests) if (isAbout(request, subject)) request.knownAt ??= now()
  }

  const receive = (request: Request): Answer<Receipt> => {
    if (strikes("rate limit")) return busy
    const earlier = scenario.honoursKeys ? landingUnder(request.idempotencyKey) : undefined
    if (earlier) return Exit.succeed(receiptOf(earlier))
    // A workflow's last step is refused more often, so that there is something to undo.
    if (strikes("rejection", request.tool === "ship" ? 2 : request.tool === "charge" ? 0.2 : 0.7)) return rejected
    request.landedAt = now()
    request.receipt = `R-${showsAt.size + 1}`
    showsAt.set(request, now() + (strikes("query lags", 2) ? dice.nearly(scenario.lag) : 0))
    return Exit.succeed(receiptOf(request))
  }

  const send = (host: Host, sent: Omit<Request, "at" | "hidden">) =>
    Effect.callback<Receipt, ToolError.Classified>((resume) => {
      const hidden = !setsState(sent.tool) && strikes("hidden send", sent.tool === "refund" ? 1 : 0.3)
      const request: Request = { ...sent, at: now(), hidden }
      requests.push(request)
      world.note?.(`${host.name} sends ${nameOf(request)} under ${request.idempotencyKey.slice(0, 4)}`)
      const arrive = () => {
        travelling.delete(request)
        const answer = receive(request)
        world.note?.(`${nameOf(request)} ${request.receipt ? "lands" : "has no effect"}${hidden ? ", hidden" : ""}`)
        if (strikes("reply lost", 0.7)) return
        simulator.after(dice.upTo(20), () => {
          // Nobody hears a reply that comes after the timeout or after a crash.
          if (now() > request.at + TIMEOUT || host.crashed()) return
          reveal(request)
          world.endanger(host, 0.5)
          host.deliver(() => resume(hidden ? dice.pick(...inferredRefusals) : answer))
        })
      }
      if (!strikes("request lost", 0.5)) {
        travelling.add(request)
        simulator.after(strikes("late commit", 0.5) ? TIMEOUT + dice.nearly(scenario.lateBy) : dice.upTo(20), arrive)
      }
      world.endanger(host, 0.3)
    })

  const verify = (host: Host, subject: Subject, idempotencyKey: string) =>
    Effect.callback<Verdict.Verdict<Receipt>, ToolError.Classified>((resume) => {
      const askedAt = now()
      simulator.after(dice.upTo(20), () => {
        const landing = landingUnder(idempotencyKey)
        const shown = landing && (showsAt.get(landing) ?? Infinity) <= now() ? landing : undefined
        const fails = strikes("query fails")
        const sentAt = requests.findLast((request) => isAbout(request, subject))?.at ?? -Infinity
        const isOverdue = now() + scenario.skew >= sentAt + (scenario.tool.settleAfter ?? Infinity)
        if (!fails && (shown || isOverdue)) reveal(subject)
        world.note?.(`${host.name} asks about ${nameOf(subject)}: ${fails ? "fails" : shown ? "applied" : "absent"}`)
        const answer = fails ? failed : Exit.succeed(shown ? Verdict.applied(receiptOf(shown)) : Verdict.absent)
        simulator.after(dice.upTo(strikes("query slow") ? TIMEOUT : 20), () => {
          if (shown && !fails && now() < askedAt + TIMEOUT) findings.push({ host, order: subject.order })
          host.deliver(() => resume(answer))
        })
      })
    })

  const isTravelling = (order?: string) => [...travelling].some((request) => (order ?? request.order) === request.order)

  /** How often `verify` has told this process, in time, that a write of this order landed. */
  const timesFound = (host: Host, order: string) =>
    findings.filter((one) => one.host === host && one.order === order).length

  return { send, verify, reveal, isTravelling, timesFound }
}
