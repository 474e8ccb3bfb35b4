/** What an error from nodemailer means. A server that answers 4xx or 5xx has not taken the message (RFC 5321, 4.2.5). */
import type { Diagnosis, Table } from "./diagnosis.ts"
import { lookUp, maybe, no } from "./diagnosis.ts"
import { isText, textsAt, valueAt } from "./fields.ts"

/** These match the start of the server's reply. Its second code, such as 5.7.1 for a policy, says more than its first. */
const replies: Table = [
  [/^4\d\d/, no("server_error")],
  [/^53[0458]/, no("permission_deny")],
  [/^5\d\d[ -]5\.7\./, no("business_reject")],
  [/^(501|55[0136])/, no("invalid_param")],
  [/^5\d\d/, no("business_reject")]
]

/** The `code` or `timeoutType` of a failure with no such reply. Only a lost connection can follow the message. */
const failures: Table = [
  [/^E(ENVELOPE|MESSAGE)$/, no("invalid_param")],
  [/^EAUTH$/, no("permission_deny")],
  [/^E(DNS|TLS)$/, no("network")],
  [/^(CONNECT|GREETING|UPGRADE)_TIMEOUT$/, no("timeout")],
  [/^E(CONNECTION|SOCKET)$/, maybe("network")]
]

const SMTP_COMMAND = /^(CONN|API|[EL]HLO|HELO|STARTTLS|AUTH .+|MAIL FROM|RCPT TO|DATA)$/

export const bySmtp = (error: unknown): Diagnosis | undefined => {
  if (!SMTP_COMMAND.test(textsAt(error, "command").join())) return undefined
  const wasAnswered = isText(valueAt(error, "response"))
  if (!wasAnswered) return lookUp(failures, textsAt(error, "code timeoutType"))
  return lookUp(replies, textsAt(error, "response"))
}
