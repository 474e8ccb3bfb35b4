/** The statuses and codes that HTTP services use. A row says `no` only where the request cannot have taken effect. */
import type { Table } from "./diagnosis.ts"
import { maybe, no } from "./diagnosis.ts"

export const httpStatuses: Table = [
  [/401|403|407/, no("permission_deny")],
  [/404|410/, no("not_found")],
  [/402|409|412|423|451/, no("business_reject")],
  // Cosmos DB and Envoy send a 408 after the work has begun.
  [/408/, maybe("timeout")],
  [/420|429/, no("rate_limited")],
  // 449 is Cosmos DB's answer to the loser of two concurrent updates.
  [/421|425|449/, no("server_error")],
  // A step that the request depended on failed, or a proxy saw the connection close.
  [/424|444|460|499/, maybe("server_error")],
  [/^4/, no("invalid_param")],
  [/501|505/, no("internal_error")],
  [/^5/, maybe("server_error")]
]

// Services' codes are matched in lower case with only their letters and digits, and less a final "error" or "exception".
const RATE_LIMIT = /throttl|ratelimit|toomanyrequests|slowdown|(request|bandwidth)limitexceeded|throughputexceeded/

/** Codes that outrank any 4xx status. */
export const serviceCodes: Table = [
  // The key belongs to another request, which may have run or may be running.
  [/idempoten.*inuse|(idempoten.*|transaction|request)inprogress/, maybe("server_error")],
  [/^idempotency$|idempoten.*(mismatch|used|reuse|conflict|exists)|duplicaterequest/, maybe("invalid_param")],
  // Stripe's `lock_timeout` is a wait that ended before the work began.
  [/(?<!invalid|session|^lock)timed?out$|deadlineexceeded/, maybe("timeout")],
  [/^internal(failure|server|service)$/, maybe("server_error")],
  [/(insufficient|exceededcurrent)quota|(quota|balance)exhausted/, no("business_reject")],
  [/billinghardlimit|dailylimitexceeded|usagelimitreached/, no("business_reject")],
  [/spend(ing)?(limit|cap)|insufficient(balance|credit)|credits?exhausted/, no("business_reject")],
  [RATE_LIMIT, no("rate_limited")],
  [/^(aborted|replicatedwriteconflict|databaseresuming)$/, no("server_error")]
]

/** A bare number means different things to different services, so these match a status, a space and the code. */
export const numberedCodes: Table = [
  // Adyen: the request is already processed or in progress.
  [/ 704$/, maybe("server_error")],
  // Zhipu: the account is empty, its plan has ended or lacks this model, or an allowance of hours or days is spent.
  [/^429 (1113|130[89]|131[013-9]|132[01])$/, no("business_reject")],
  // Feishu.
  [/^400 (230020|99991400)$/, no("rate_limited")]
]

/** This table reads prose, so it only ever adds doubt. A wrong match costs a status query, while a miss can pay twice. */
export const timeoutMessages: Table = [
  [/(?<!session (has )?)timed out|deadline exceeded|timeout (of \w+ )?(exceeded|expired)/i, maybe("timeout")],
  [/(^|request |gateway |upstream |statement |operation )time-?out\.?$/i, maybe("timeout")]
]

/** Codes that say more than the 400 or 403 that carries them. */
export const badRequestCodes: Table = [
  [/(notfound|doesnotexist)$|^nosuch/, no("not_found")],
  [/accessdenied|unrecognizedclient|expiredtoken|token(expired|revoked)|notauthed|missingscope/, no("permission_deny")],
  [/invalid(auth|grant|client|signature)/, no("permission_deny")],
  [/checkfailed|alreadyexists|failedprecondition|quotaexceeded|content(policy|filter)/, no("business_reject")],
  [/^limitexceeded$/, no("rate_limited")],
  [/transactionconflict|priorrequestnotcomplete/, no("server_error")],
  // DynamoDB lists its reasons beside this code, and the rows above read those.
  [/transactioncanceled/, no("business_reject")]
]

/** Codes in a 200 that says `ok: false`. Only a fault of the service itself can follow part of the work. */
export const refusalCodes: Table = [
  [/internal|fatal|unknown|unavailable|fail|timeout|partial/, maybe("server_error")],
  [/^(invalid|missing)|toolong$/, no("invalid_param")],
  [/./, no("business_reject")]
]

/** Codes that came with no failing status, as in the middle of a stream, when the work had begun. */
export const streamCodes: Table = [
  [RATE_LIMIT, maybe("rate_limited")],
  [/^(overloaded|server|internal|internalserver|serviceunavailable)$/, maybe("server_error")]
]
