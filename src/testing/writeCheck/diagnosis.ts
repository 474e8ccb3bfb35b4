/** Reads what happened in the trials, and says what went wrong and which option is at fault. All of it is pure. */
import type { History, Request } from "./history.ts"
import { span, wasAccepted } from "./history.ts"
import type { BadCount } from "./runTrial.ts"
import type { Definition } from "./tap.ts"
import type { Stuck } from "./world.ts"

export interface Problem {
  /** `"unproven"`: the check could not put the tool to the test, which is never a pass. */
  readonly kind: "duplicate" | "false-report" | "unproven"
  /** The option to change, of the tool or of the check. */
  readonly option: "key" | "run" | "verify" | "settleAfter" | "resend" | "params" | "count"
  /** What went wrong. */
  readonly summary: string
  /** Why, and what to change. */
  readonly advice: string
}

export interface Terms extends Pick<Definition, "settleAfter" | "resend" | "isIdempotent"> {
  readonly lateBy: number
}

type Cause = Pick<Problem, "option" | "advice">

const effectsOf = (requests: ReadonlyArray<Request>): number => requests.reduce((sum, { effects }) => sum + effects, 0)

const landedBefore = ({ requests }: History, line: number): boolean =>
  requests.some((request) => request.line < line && request.effects > 0)

const isMissing = ({ effects, results }: History): boolean =>
  effects === 0 && results.some(({ status }) => status === "done")

const whyItRepeats = (history: History, { settleAfter = 0, resend, lateBy }: Terms): Cause => {
  const { keys, requests, ruledOut } = history
  if (keys.size > 1) {
    const [first, second] = keys
    return {
      option: "key",
      advice:
        `The same write got the key "${first}" and then "${second}", so the repeat passed for a new write. Build ` +
        "`key` from what identifies the write, such as an order's id: no time, counter or random value, and no " +
        "parameter that changes when the model asks again."
    }
  }
  if (requests.some(({ ending, effects }) => effects > 0 && ending?._tag === "Failed" && ending.sure)) {
    return {
      option: "run",
      advice:
        '`run` failed with `applied: "no"` for a request that had an effect. Use `applied: "maybe"` unless the ' +
        "service certainly did nothing, or leave the choice to `Classify`."
    }
  }
  const resent = requests.some(({ call }) => {
    const delivered = requests.filter((other) => other.call === call && other.delivered)
    return delivered.length > 1 && effectsOf(delivered) > 1
  })
  if (resend === "same-key" && resent) {
    return {
      option: "resend",
      advice:
        '`resend: "same-key"` sent the request again, and the service applied both. Pass `idempotencyKey` on in ' +
        '`run` if the service deduplicates on it; if it does not, use `resend: "not-applied"` or `"never"`.'
    }
  }
  const wrong = ruledOut.find(({ line }) => requests.some((request) => request.line < line && request.delivered))
  if (wrong && wasAccepted(history) && (wrong.by === "NotApplied" || settleAfter > lateBy)) {
    return {
      option: "verify",
      advice:
        "A job was ruled out, and then took effect. Give `Verdict.absent` while it runs. After a lost reply there is " +
        "no `handle`, so look for the job by `idempotencyKey`, and let `settleAfter` cover the longest job too."
    }
  }
  if (wrong?.by === "NotApplied") {
    return {
      option: "verify",
      advice:
        "`verify` gave `Verdict.notApplied` for a request that had landed or still could. Give `Verdict.absent` for " +
        '"not found", and keep `notApplied` for a write that the service has refused or cancelled for good.'
    }
  }
  if (wrong?.by === "Absent" && settleAfter > lateBy && !history.answers.includes("applied")) {
    return {
      option: "verify",
      advice:
        `\`verify\` still gave \`absent\` after \`settleAfter\` (${span(settleAfter)}) for a write that had landed. ` +
        "Check that it looks in the right place. If the status query only lags that long, raise `settleAfter`."
    }
  }
  if (wrong?.by === "Absent") {
    return {
      option: "settleAfter",
      advice:
        `\`absent\` was believed after \`settleAfter\` (${span(settleAfter)}), but the write had yet to land or to ` +
        `show. Raise \`settleAfter\` to cover the latest commit (\`lateBy\`, here ${span(lateBy)}) plus the lag of the ` +
        "status query, or leave it out. If the service can never be that late, pass the check a shorter `lateBy`."
    }
  }
  return {
    option: "run",
    advice:
      "One run of `run` had more than one effect. Turn off its client's own retries, and split a tool that makes two " +
      "changes into two writes. Or else `count` counts something more than this write's effects."
  }
}

const whyRepeatIsMissing = ({ answers, requests }: History): Cause =>
  answers.includes("applied") && !requests.some(({ delivered }) => delivered)
    ? {
        option: "verify",
        advice:
          "`verify` took occurrence 1 for occurrence 2, which never landed. Their parameters are the same, so look " +
          "the write up by its `idempotencyKey`, or by its `occurrence` as well."
      }
    : {
        option: "run",
        advice:
          "The service took occurrence 2 for a resend of occurrence 1. Let it deduplicate on `idempotencyKey`, which " +
          "differs between them, and not on a parameter."
      }

const whyItIsMissing = ({ answers }: History): Cause =>
  answers.includes("applied")
    ? {
        option: "verify",
        advice:
          "`verify` gave `Verdict.applied` for a write that never landed. Look the write up by its `idempotencyKey`, " +
          "and give `Verdict.absent` when it is not there."
      }
    : {
        option: "run",
        advice: "`run` succeeded, but `count` did not rise. Make `run` fail when the service has not made the change."
      }

const NOT_A_STATE: Cause = {
  option: "run",
  advice:
    "`Tool.idempotent` sends every call and retries it, so a repeat must change nothing. This `run` makes something " +
    "happen each time, so use `Tool.write` with a `key`. If it does only set a state, let `count` rise only when that " +
    "state changes, and not for each request."
}

const REPEAT_IS_REFUSED: Cause = {
  option: "run",
  advice:
    "`run` failed although the state had been set. If the service refuses a repeat, as with a 404 for something that " +
    "is already deleted, let `run` take that answer for a success."
}

/** Harm is judged from the count and from what callers were told. The rest of the history only explains it. */
export const harmIn = (history: History, terms: Terms): Problem | undefined => {
  if (history.effects > 1) {
    return {
      kind: "duplicate",
      summary: `The write happened ${history.effects} times.`,
      ...(terms.isIdempotent ? NOT_A_STATE : whyItRepeats(history, terms))
    }
  }
  if (history.results.some(({ status, line }) => status === "failed" && landedBefore(history, line))) {
    const summary = "A caller was told that the write did not happen, but it did."
    return { kind: "false-report", summary, ...(terms.isIdempotent ? REPEAT_IS_REFUSED : whyItRepeats(history, terms)) }
  }
  if (history.appliedEarly) {
    const advice =
      "`verify` gave `Verdict.applied` for a job that had not finished, and could still fail. Give `Verdict.absent` " +
      "until the job has taken effect."
    return { kind: "false-report", option: "verify", summary: "A job was reported as done too early.", advice }
  }
  if (!isMissing(history)) return undefined
  const summary = "A caller was told that the write happened, but it did not."
  return { kind: "false-report", summary, ...(history.occurrence > 1 ? whyRepeatIsMissing : whyItIsMissing)(history) }
}

const unproven = (option: Problem["option"], summary: string, advice: string): Problem => ({
  kind: "unproven",
  option,
  summary,
  advice
})

const firstFailure = ({ requests }: History): string => {
  const [why = "it never answered"] = requests.flatMap(({ ending }) => (ending?._tag === "Failed" ? [ending.why] : []))
  return why
}

/** Why a trial tested nothing. `earlier` are the trials before it. */
export const vacuityOf = (history: History, earlier: ReadonlyArray<History>, terms: Terms): Problem | undefined => {
  const { keys, requests, results, effects } = history
  const reused = keys.size === 1 && earlier.some((other) => [...keys].some((key) => other.keys.has(key)))
  if (reused && terms.isIdempotent) {
    const advice = "Each trial needs a state of its own to set. Put `n` in the parameter that says what is changed."
    return unproven("params", "Two trials had the same parameters.", advice)
  }
  if (reused) {
    const advice =
      "Each trial needs a write of its own. Put `n` in the parameter that identifies the write, and build `key` from " +
      "that parameter."
    return unproven("params", `Two trials had the same key, "${[...keys].join()}".`, advice)
  }
  if (keys.size === 0) {
    const advice =
      "Give `params` that fit the tool's schema and pass its `check`, and that `key` turns into a non-empty string."
    return unproven("params", `The tool sent nothing (${results[0]?.reason}).`, advice)
  }
  if (effects > 0 || !requests.some(({ delivered }) => delivered)) return undefined
  if (!requests.some(({ ending }) => ending?._tag === "Succeeded")) {
    const advice = "The service must accept the write of every trial. Check `params`, and any limit such as a balance."
    return unproven("run", `\`run\` failed and had no effect (${firstFailure(history)}).`, advice)
  }
  if (earlier.length > 0 || history.appliedEarly) return undefined
  if (wasAccepted(history)) {
    const advice = "Let the fake finish each job by itself within `lateBy`, by the time that `Clock` gives."
    return unproven("count", "The write was accepted as a job, but `count` never moved.", advice)
  }
  const advice =
    "`count` must rise by one for each real effect at the service that the tool writes to. Read it afresh each time, " +
    "and use a service that has not seen these parameters before."
  return unproven("count", "`run` succeeded, but `count` never moved.", advice)
}

/** What never worked in any trial, each with a trial that shows it. A tool that is always in doubt is not proven. */
export const gapsIn = (histories: ReadonlyArray<History>): Array<readonly [Problem, History]> => {
  const gaps: Array<readonly [Problem, History]> = []
  const [first] = histories
  if (first && !histories.some(({ requests }) => requests.some(({ ending }) => ending?._tag === "Succeeded"))) {
    const advice = "The write lands, but `run` cannot tell. Check how it reads the service's reply."
    gaps.push([unproven("run", `\`run\` never succeeded (${firstFailure(first)}).`, advice), first])
  }
  const asked = histories.find(({ answers, effects }) => answers.length > 0 && effects > 0)
  if (asked && !histories.some(({ answers }) => answers.includes("applied"))) {
    const advice =
      "`verify` must give `Verdict.applied` for a write that has landed. Check that `run` sends the `idempotencyKey` " +
      "that `verify` looks for."
    gaps.push([unproven("verify", `\`verify\` never found a write: it gave ${asked.answers[0]}.`, advice), asked])
  }
  return gaps
}

/** Why the check had to stop. */
export const stoppage = (why: Stuck | BadCount, patience: number): Problem => {
  if (why._tag === "BadCount") {
    return unproven("count", `\`count\` ${why.why}.`, "`count` must give a whole number that never falls.")
  }
  const code = why.waitingFor ?? "run"
  // Programs switch on `option`, so its list cannot grow.
  const option = code === "check" || code === "needsApproval" ? "run" : code
  return why._tag === "EndlessTimers"
    ? unproven(option, "The service's timers never stop.", "Start a fake's periodic work outside `run` and `verify`.")
    : unproven(
        option,
        `\`${code}\` gave no answer in ${span(patience)} of real time.`,
        "Let the service answer every request: the check loses replies itself. If it is only slow, raise `patience`."
      )
}
