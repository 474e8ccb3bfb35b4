/** What one error says, apart from an HTTP status: its code, its name or its fixed message. */
import { codesIn } from "./body.ts"
import * as tables from "./clientTables.ts"
import type { Diagnosis } from "./diagnosis.ts"
import { lookUp, maybe, no, UNRECOGNISED, withDoubt } from "./diagnosis.ts"
import { headersAt, isText, textsAt, valueAt } from "./fields.ts"
import { bodyOf } from "./reply.ts"
import { badRequestCodes, refusalCodes, serviceCodes, streamCodes } from "./serviceTables.ts"
import { bySmtp } from "./smtp.ts"
import { amount, waitInFields, waitInHeaders } from "./wait.ts"

const byGrpcStatus = (error: unknown, code: number, now: number | undefined): Diagnosis => {
  // Clients use the statuses of a refusal also for a reply that they could not read.
  const garbled = /^(protocol error|failed to parse|No message received|Too many responses)/.test(
    textsAt(error, "rawMessage details").join()
  )
  const found = garbled ? maybe("server_error") : (lookUp(tables.grpcStatuses, [String(code)]) ?? UNRECOGNISED)
  const header = headersAt(error, "metadata")
  const pushback = header("grpc-retry-pushback-ms")
  const wait = pushback === undefined ? waitInHeaders(header, false, now) : amount(pushback, 1)
  // A pushback that is negative or unreadable means "do not retry".
  return pushback !== undefined && wait === undefined ? { ...found, code: "internal_error" } : { ...found, wait }
}

/** A number in `code` means different things to different clients, so each table needs a second sign. */
const byNumber = (error: unknown, code: number, now: number | undefined): Diagnosis | undefined => {
  const name = textsAt(error, "name").join()
  if (name.startsWith("Mongo")) {
    const found = lookUp(tables.mongoCodes, [String(code)])
    return found && /Bulk|WriteConcern/.test(name) ? withDoubt(found) : found
  }
  if (code < 0) {
    // MCP uses the codes for a bad request also when the tool ran and its result was bad.
    const ran = /output (schema|validation)|structured content|call result/i.test(textsAt(error, "message").join())
    return ran ? UNRECOGNISED : lookUp(tables.jsonRpcCodes, [String(code)])
  }
  const isGrpc = typeof valueAt(error, "details") === "string" || isText(valueAt(error, "rawMessage"))
  return isGrpc ? byGrpcStatus(error, code, now) : undefined
}

/** The same system code can come before a request is sent or after. The call that failed tells which. */
const bySystemCall = (error: unknown, found: Diagnosis): Diagnosis => {
  const quoted = /^(\w+) E[A-Z]+\b/.exec(textsAt(error, "message").join())?.[1] ?? ""
  const calls = [...textsAt(error, "syscall erroredSysCall event"), quoted]
  if (calls.some((call) => /^(connect|secureConnect|bind|getaddrinfo|lookup)$/.test(call))) return no(found.code)
  const wasOpen = calls.some((call) => /^(read|write|send|recv|shutdown)/.test(call))
  return wasOpen && valueAt(error, "code") !== "EISDIR" ? withDoubt(found) : found
}

/** MongoDB's label for a transaction that did not commit, and can be run again from its start. */
const isAbortedTransaction = (error: unknown): boolean => {
  const labels = valueAt(error, "errorLabels")
  if (!Array.isArray(labels)) return false
  return labels.includes("TransientTransactionError") && !labels.includes("UnknownTransactionCommitResult")
}

/** Prisma gives one code to most of what a database says, and keeps the database's own code inside. */
const byPrismaCause = (error: unknown): Diagnosis | undefined => {
  const adapterError = valueAt(error, "meta.driverAdapterError") ?? error
  if (valueAt(adapterError, "name") !== "DriverAdapterError") return undefined
  const codes = textsAt(adapterError, "cause.originalCode cause.state")
  // MySQL's own codes have four digits, and would be misread as the start of an SQLSTATE.
  const states = codes.filter((code) => code.length === 5)
  return (
    lookUp(tables.sqlStates, states) ??
    lookUp(tables.clientCodes, codes) ??
    lookUp(tables.prismaKinds, textsAt(adapterError, "cause.kind"))
  )
}

const byCode = (error: unknown, now: number | undefined): Diagnosis | undefined => {
  if (isAbortedTransaction(error)) return no("server_error")
  const code = valueAt(error, "code")
  // Prisma uses this code also for a transaction that ended while it was in use.
  if (code === "P2028" && String(valueAt(error, "message")).includes("Unable to start a tr")) return no("timeout")
  if (typeof code === "number") return byNumber(error, code, now)
  if (code === "slack_webapi_platform_error") {
    // A 200 that is not JSON is reported in the same way, with its text in place of the code.
    if (!/^(\w+_\w+|ratelimited)$/.test(textsAt(error, "data.error").join())) return UNRECOGNISED
    const codes = codesIn(undefined, valueAt(error, "data"))
    return lookUp([...serviceCodes, ...badRequestCodes, ...refusalCodes], codes)
  }
  const found = bySmtp(error) ?? lookUp(tables.clientCodes, textsAt(error, "code errorCode"))
  if (found !== undefined) return bySystemCall(error, found)
  const sqlState = textsAt(error, valueAt(error, "severity") ? "code" : "sqlState")
  return byPrismaCause(error) ?? lookUp(tables.sqlStates, sqlState)
}

const namesOf = (error: unknown): ReadonlyArray<string> => textsAt(error, "_tag name constructor.name reason")

/** MCP reports a caller's abort as a timeout that has no length. */
const isMcpAbort = (error: unknown): boolean => {
  const code = valueAt(error, "code")
  const timedOut = code === -32_001 || (code === "REQUEST_TIMEOUT" && valueAt(error, "name") === "SdkError")
  return timedOut && !valueAt(error, "data") && !/timeout|timed out/i.test(textsAt(error, "message").join())
}

/** Evidence in one error that settles the matter, apart from an HTTP status. */
export const strongEvidence = (error: unknown, now: number | undefined): Diagnosis | undefined => {
  if (isMcpAbort(error)) return maybe("cancelled")
  const found = byCode(error, now) ?? lookUp(tables.strongNames, namesOf(error))
  return found && { ...found, wait: found.wait ?? waitInFields(error) }
}

/** Evidence in one error that counts when nothing in the chain is strong. */
export const weakEvidence = (error: unknown): Diagnosis | undefined => {
  const found =
    lookUp(tables.fixedMessages, textsAt(error, "message")) ??
    lookUp(tables.weakNames, [...namesOf(error), ...textsAt(error, "code")]) ??
    lookUp(streamCodes, codesIn(error, bodyOf(error)))
  return found && { ...found, wait: waitInFields(error) }
}
