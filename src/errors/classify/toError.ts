/** Turns a thrown value into a yellow or orange error: the user's rules, then the evidence, then a safe message. */
import * as Duration from "effect/Duration"
import type { Classified, SuggestedAction } from "../colours.ts"
import { permanent, transient } from "../construct.ts"
import { safeText } from "../../redaction/text.ts"
import { messageIn } from "./body.ts"
import { diagnose, diagnosisOf, hasColour } from "./diagnose.ts"
import type { Diagnosis } from "./diagnosis.ts"
import { withDoubt, isTransientCode, UNRECOGNISED } from "./diagnosis.ts"
import { causeChain, holdsDangerous, membersOf } from "./causeChain.ts"
import { sentEarlier } from "./earlierRequests.ts"
import { isText, orUndefined, valuesAt } from "./fields.ts"
import type { Reply } from "./reply.ts"
import { replyOf, statusIn } from "./reply.ts"

/**
 * A rule of your own. It is shown the thrown value and then each of its causes, with the HTTP reply if that value
 * carries one, and gives `undefined` for what it does not know. A rule that throws has given `undefined`.
 */
export type Rule = (thrown: unknown, reply: Reply | undefined) => Classified | undefined

const NO_MESSAGE = "The call failed with an error that has no message."

/** Prisma keeps the database's own words in `originalMessage`. */
const messageOf = (error: unknown): string | undefined =>
  [error, ...valuesAt(error, "message originalMessage")].find(isText)

/** The reply's own words; or else the outermost message, and the innermost, which has the particulars. */
const describe = (chain: ReadonlyArray<unknown>): string => {
  const messages = [...chain, ...membersOf(chain.at(-1)).slice(0, 1)].map(messageOf).filter(isText)
  const [outer, inner = ""] = [messages[0], messages.at(-1)]
  const quoted = outer === undefined || outer.includes(inner.slice(0, 200)) ? outer : `${outer} (${inner})`
  const reply = chain.map(replyOf).find((found) => found !== undefined)
  if (reply === undefined) return quoted ?? messageIn(chain[0]) ?? NO_MESSAGE
  const redirects = reply.status < 400 && reply.header("location")
  const detail =
    reply.status < 300 && !statusIn(reply.body)
      ? quoted
      : redirects
        ? "a redirect, which was not followed"
        : messageIn(reply.body) || quoted
  return detail ? `HTTP ${reply.status}: ${detail}` : `HTTP ${reply.status}`
}

interface Extras {
  readonly partialResult?: unknown
  readonly suggestedAction?: SuggestedAction | undefined
}

const build = ({ code, applied, wait }: Diagnosis, text: string, cause: unknown, extras: Extras = {}): Classified => {
  const { partialResult, suggestedAction } = extras
  const fields = {
    applied,
    message: safeText(text),
    cause,
    ...(partialResult !== undefined && { partialResult }),
    ...(suggestedAction !== undefined && { suggestedAction })
  }
  return isTransientCode(code)
    ? transient({ code, ...fields, ...(wait !== undefined && { retryAfter: Duration.millis(wait) }) })
    : permanent({ code, ...fields })
}

/** The error of the first rule that gives one, with a safe message. */
export const applyRules = (
  chain: ReadonlyArray<unknown>,
  rules: ReadonlyArray<Rule>,
  cause: unknown
): Classified | undefined => {
  for (const rule of rules) {
    for (const [index, error] of chain.entries()) {
      const ruled = orUndefined(() => rule(error, replyOf(error)))
      if (!hasColour(ruled)) continue
      // A rule about the last request knows nothing of an earlier one.
      const found = chain.slice(0, index + 1).some(sentEarlier) ? withDoubt(diagnosisOf(ruled)) : diagnosisOf(ruled)
      return build(found, ruled.message, ruled.cause ?? cause, ruled)
    }
  }
  return undefined
}

export interface Settings {
  readonly now?: number | undefined
  readonly rules?: ReadonlyArray<Rule> | undefined
}

/** `cause` is the original, for when `thrown` is evidence that was gathered from it. */
export const toError = (thrown: unknown, { now, rules = [] }: Settings, cause: unknown = thrown): Classified => {
  const read = (): Classified => {
    if (hasColour(thrown)) return thrown
    const chain = causeChain(thrown)
    if (holdsDangerous(chain)) return build(UNRECOGNISED, describe(chain), cause, { suggestedAction: "verify_or_stop" })
    const from = Number.isFinite(now) ? now : undefined
    return (
      applyRules(chain, rules, cause) ?? build(diagnose(chain, from), describe(chain), cause, chain.find(hasColour))
    )
  }
  return orUndefined(read) ?? build(UNRECOGNISED, NO_MESSAGE, cause)
}
