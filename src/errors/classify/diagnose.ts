/** Weighs the evidence in a whole chain of errors. */
import * as Duration from "effect/Duration"
import type { Classified } from "../colours.ts"
import { isClassified } from "../colours.ts"
import { causeChain, membersOf, MOST_MEMBERS } from "./causeChain.ts"
import { strongEvidence, weakEvidence } from "./diagnoseClient.ts"
import { diagnoseReply } from "./diagnoseReply.ts"
import type { Diagnosis } from "./diagnosis.ts"
import { isTransientCode, maybe, UNRECOGNISED, withDoubt } from "./diagnosis.ts"
import { sentEarlier, wentElsewhere } from "./earlierRequests.ts"
import { isText, textsAt, valueAt, valuesAt } from "./fields.ts"
import { replyOf, statusIn } from "./reply.ts"
import { takenKeyIn } from "./takenKey.ts"

/** Whether it is already yellow or orange. Other libraries use the same tags, so the tag alone is not enough. */
export const hasColour = (value: unknown): value is Classified =>
  isClassified(value) && (value.applied === "no" || value.applied === "maybe")

export const diagnosisOf = (error: Classified): Diagnosis => ({
  code: error.code,
  applied: error.applied,
  wait: error._tag === "TransientError" && error.retryAfter ? Duration.toMillis(error.retryAfter) : undefined
})

interface Walk {
  readonly now: number | undefined
  membersLeft: number
}

const ofMembers = (error: unknown, walk: Walk): Diagnosis | undefined => {
  const diagnoses = membersOf(error).map((member) =>
    walk.membersLeft-- > 0 ? ofChain(causeChain(member), walk) : UNRECOGNISED
  )
  const chosen = valueAt(error, "lastError")
    ? diagnoses.at(-1)
    : (diagnoses.find(({ code }) => isTransientCode(code)) ?? diagnoses[0])
  return chosen && diagnoses.some(({ applied }) => applied === "maybe") ? withDoubt(chosen) : chosen
}

/** Clients report a deadline as an abort, and keep the signal's reason somewhere inside. */
const hadDeadline = (error: unknown): boolean =>
  valuesAt(error, "name config.signal.reason.name options.signal.reason.name").includes("TimeoutError")

const ofError = (error: unknown, cause: unknown, walk: Walk): Diagnosis | undefined => {
  if (hasColour(error)) return diagnosisOf(error)
  const reply = replyOf(error)
  const status = reply && (reply.status >= 400 ? reply.status : statusIn(reply.body))
  if (reply !== undefined && status !== undefined) return diagnoseReply(error, { ...reply, status }, walk.now)
  const members = ofMembers(error, walk)
  if (members !== undefined) return members
  // A wrapper that copies its cause's code leaves out the system call, which shows whether it ever connected.
  const code = valueAt(error, "code")
  if (isText(code) && code === valueAt(cause, "code")) return undefined
  const found = strongEvidence(error, walk.now)
  if (typeof code !== "number" || found === undefined) return found
  // An RPC service refuses a key that is taken with ABORTED or ALREADY_EXISTS, and only its message says so.
  if (cause === undefined) return takenKeyIn(textsAt(error, "message")) ? withDoubt(found) : found
  // An RPC status that has a cause was made up by the client, which may call a reset connection ABORTED.
  const beneath = strongEvidence(cause, walk.now)
  return beneath !== undefined && found.code !== "timeout" ? beneath : withDoubt(found)
}

const firstEvidence = (chain: ReadonlyArray<unknown>, walk: Walk): Diagnosis => {
  for (const [index, error] of chain.entries()) {
    const found = ofError(error, chain[index + 1], walk)
    if (found !== undefined) return found.code === "cancelled" && chain.some(hadDeadline) ? maybe("timeout") : found
  }
  return chain.map(weakEvidence).find((found) => found !== undefined) ?? UNRECOGNISED
}

const ofChain = (chain: ReadonlyArray<unknown>, walk: Walk): Diagnosis => {
  const found = firstEvidence(chain, walk)
  // After a 2xx or a 3xx the request has been taken. Unless the body names a failure, only the result is lost.
  const taken = chain.map(replyOf).find((reply) => reply !== undefined && reply.status < 400)
  if (taken && !statusIn(taken.body) && !isTransientCode(found.code) && found.code !== "cancelled") return UNRECOGNISED
  return taken || chain.some(sentEarlier) || wentElsewhere(chain) ? withDoubt(found) : found
}

export const diagnose = (chain: ReadonlyArray<unknown>, now: number | undefined): Diagnosis =>
  ofChain(chain, { now, membersLeft: MOST_MEMBERS })
