/** The other side: it keeps the true ledger, takes some writes on as jobs, and never lies. */
import { Exit } from "effect"
import { PermanentError, Tool, TransientError, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import type { FakeRemote } from "effect-triage/testing"
import { makeLedger } from "../../src/testing/ledger.ts"
import type { Landing, Sent, Target } from "./facts.ts"
import { isSameWrite } from "./facts.ts"
import type { World } from "./world.ts"

export type Answer<A> = Exit.Exit<A, ToolError.Classified>

export type Reply = FakeRemote.Receipt | Tool.Accepted

export type FinalVerdict = Verdict.Applied<FakeRemote.Receipt> | Verdict.NotApplied

interface Job {
  readonly target: Target
  readonly handle: string
  readonly idempotencyKey: string
  state: "running" | "done" | "failed"
  /** When the store first held its handle. */
  recordedAt?: number | undefined
}

const busy = Exit.fail(new TransientError({ code: "rate_limited", message: "The remote is busy." }))
const failed = Exit.fail(new TransientError({ code: "server_error", message: "The remote failed." }))
const rejected = Exit.fail(new PermanentError({ code: "business_reject", message: "The remote rejected it." }))

export type Remote = ReturnType<typeof makeRemote>

export const makeRemote = (world: World) => {
  const { simulator, dice, strikes, scenario } = world
  const { now } = simulator
  const { lag, honoursKeys } = scenario
  let showsAtOnce = false
  const ledger = makeLedger<Sent>(honoursKeys, () =>
    lag > 0 && !showsAtOnce && strikes("query lags", 2) ? dice.nearly(lag) : 0
  )
  const jobs: Array<Job> = []
  const listeners: Array<(sent: Sent, idempotencyKey: string, verdict: FinalVerdict, handle?: string) => void> = []
  const lateNews: Array<() => void> = []
  let lateNewsDue = 0

  const landingOf = (key: string): Landing | undefined => ledger.first(key, now())?.entry
  const isRunning = (key?: string) =>
    jobs.some((job) => job.state === "running" && (key === undefined || job.idempotencyKey === key))
  const announce = (sent: Sent, key: string, verdict: FinalVerdict, handle?: string) =>
    listeners.forEach((listener) => listener(sent, key, verdict, handle))

  const commit = (sent: Sent, key: string, handle?: string): FakeRemote.Receipt | undefined => {
    // Without `settleAfter`, `absent` confirms a refusal at once. Only a query that does not lag can then find a hidden send.
    showsAtOnce = sent.hidden && scenario.tool.settleAfter === undefined
    const entry = ledger.commit(sent, key, now())
    if (entry?.params === sent) {
      Object.assign(entry, { showsAt: ledger.first(key, now())?.showsAt })
      announce(sent, key, Verdict.applied({ receipt: entry.receipt }), handle)
    }
    return entry && { receipt: entry.receipt }
  }

  const startJob = (sent: Sent, idempotencyKey: string): Job => {
    const job: Job = { target: sent, handle: `J-${jobs.length + 1}`, idempotencyKey, state: "running" }
    const finish = () => {
      job.state = !strikes("job fails") && commit(sent, idempotencyKey, job.handle) ? "done" : "failed"
      world.note?.(`job ${job.handle} is ${job.state}`)
      if (job.state === "done") return
      // A remote that ignores keys starts a new job for a key whose job has failed.
      if (honoursKeys) ledger.close(idempotencyKey, now())
      const tell = () => announce(sent, idempotencyKey, Verdict.notApplied, job.handle)
      if (job.recordedAt === undefined && strikes("report waits for the next job")) lateNews.push(tell)
      else tell()
    }
    // `settleAfter` must cover a job whose handle was lost. Only one that the store knows of may take longer.
    simulator.after(dice.nearly(scenario.jobTime), () =>
      job.recordedAt !== undefined && strikes("job slow") ? simulator.after(2 * scenario.span, finish) : finish()
    )
    jobs.push(job)
    for (const tell of lateNews.splice(0)) {
      lateNewsDue++
      simulator.after(dice.upTo(1000), () => (lateNewsDue--, tell()))
    }
    return job
  }

  const receive = (sent: Sent, key: string): Answer<Reply> => {
    const accept = ({ handle }: Job) => Exit.succeed(Tool.accepted(handle, { within: scenario.span }))
    const earlier = jobs.find(({ idempotencyKey }) => idempotencyKey === key)
    // Pruning forgets how often a key has changed.
    if ((earlier?.recordedAt ?? Infinity) < sent.callBegan && !scenario.pruneEvery) {
      world.violate(`call ${sent.call} sent the key of a job that had been accepted`)
    }
    if (strikes("rate limit")) return busy
    if (strikes("server error")) return failed
    if (earlier && honoursKeys) return accept(earlier)
    if (strikes("rejection")) {
      if (!honoursKeys) return rejected
      // A key that has landed gets its receipt again. Any other keeps this rejection.
      if (!landingOf(key)) ledger.close(key, now())
    } else if (!sent.hidden && !landingOf(key) && strikes("accepted as a job")) return accept(startJob(sent, key))
    const receipt = commit(sent, key)
    return receipt ? Exit.succeed(receipt) : rejected
  }

  const query = (key: string, handle: string | undefined): Answer<Verdict.Verdict<FakeRemote.Receipt>> => {
    if (strikes("query fails")) return failed
    const cancels = scenario.verify === "cancel"
    const first = ledger.first(key, now())
    if (landingOf(key)?.bouncedAt !== undefined) return Exit.succeed(Verdict.notApplied)
    if (first && (cancels || first.showsAt <= now())) {
      return Exit.succeed(Verdict.applied({ receipt: first.entry.receipt }))
    }
    if (isRunning(key)) return Exit.succeed(Verdict.absent)
    const hasFailed = jobs.some((job) => job.handle === handle && job.state === "failed")
    if (cancels) ledger.close(key, now())
    return Exit.succeed(cancels || hasFailed ? Verdict.notApplied : Verdict.absent)
  }

  return {
    receive,
    query,
    isRunning,
    landingOf,
    hasFailedJobs: () => jobs.some(({ state }) => state === "failed"),
    hasLateNews: () => lateNews.length > 0 || lateNewsDue > 0,
    jobsFor: (target: Target) => jobs.filter((job) => isSameWrite(job.target, target)).length,
    hasJobUnderAnotherKey: (target: Target, key: string) =>
      jobs.some((job) => isSameWrite(job.target, target) && job.idempotencyKey !== key),
    ledger: (): ReadonlyArray<Landing> => ledger.entries(now()),
    onNews: (listener: (typeof listeners)[number]) => void listeners.push(listener),
    noteRecorded: (handle: string) => {
      for (const job of jobs) if (job.handle === handle) job.recordedAt ??= now()
    }
  }
}
