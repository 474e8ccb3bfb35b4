/** The codes and names that clients use. A row says `no` only where the request cannot have taken effect. */
import type { Table } from "./diagnosis.ts"
import { maybe, no } from "./diagnosis.ts"

/** The `code` of errors from sockets, files, HTTP clients, database drivers and MCP. */
export const clientCodes: Table = [
  [/^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EAI_FAIL|ConnectionRefused|NOT_CONNECTED)$/, no("network")],
  [/^(UND_ERR_CONNECT_TIMEOUT|CONNECT_TIMEOUT|ERR_SOCKET_CONNECTION_TIMEOUT)$/, no("timeout")],
  [/^ER_LOCK_WAIT_TIMEOUT$/, no("timeout")],
  [/^(ECONNABORTED|E(SOCKET)?TIMEDOUT|TimeoutError)$|^[A-Z_]+_TIMEOUT$/, maybe("timeout")],
  [
    /^(ECONNRESET|EPIPE|E(HOST|NET)(UNREACH|DOWN)|ENETRESET|EADDR(NOTAVAIL|INUSE)|UND_ERR_(SOCKET|CLOSED))$/,
    maybe("network")
  ],
  [/^ERR_(STREAM_PREMATURE_CLOSE|HTTP2_(STREAM|SESSION|GOAWAY)_)|CONTENT_LENGTH_MISMATCH$/, maybe("network")],
  [/^(PROTOCOL_)?CONNECTION_(LOST|CLOSED|ENDED|DESTROYED)$/, maybe("network")],
  [/^(ERR_TLS_)?CERT_|SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY|GET_ISSUER)|^ERR_SSL_WRONG_VERSION/, no("internal_error")],
  [/^(ABORT_ERR|ERR_CANCELED|((UND_)?ERR_)?ABORTED)$/, maybe("cancelled")],
  // The URL may be the target of a redirect.
  [/^ERR_INVALID_URL$/, maybe("invalid_param")],
  [/^ENOENT$/, no("not_found")],
  [/^(EACCES|EPERM|EROFS|ER_[A-Z]*ACCESS_DENIED_ERROR)$/, no("permission_deny")],
  [/^(EEXIST|ENOTEMPTY)$|^SQLITE_CONSTRAINT/, no("business_reject")],
  [/^(EISDIR|ENOTDIR|ENAMETOOLONG)$|^ER_(BAD_NULL|NO_DEFAULT|TRUNCATED_WRONG)/, no("invalid_param")],
  [/^(EBUSY|EMFILE|ENFILE)$|^SQLITE_(BUSY|LOCKED)/, no("server_error")],
  [/^slack_webapi_rate_limited_error$/, no("rate_limited")],
  // Prisma.
  [/^P10(00|10)$/, no("permission_deny")],
  [/^P10(01|17)$/, maybe("network")],
  [/^P10(02|08)$/, maybe("timeout")],
  [/^P2024$/, no("timeout")],
  [/^P2034$/, no("server_error")],
  [/^P20(02|03|04|14)$/, no("business_reject")],
  [/^P20(01|15|21|22|25)$/, no("not_found")],
  [/^P20(00|05|06|07|11|12|20)$/, no("invalid_param")]
]

/** The `kind` in Prisma's `DriverAdapterError`, for a failure that has no SQLSTATE. */
export const prismaKinds: Table = [
  [/^(DatabaseNotReachable|ConnectionClosed)$/, maybe("network")],
  [/^SocketTimeout$/, maybe("timeout")],
  [/^(Unique|ForeignKey)ConstraintViolation$/, no("business_reject")],
  [/^(NullConstraintViolation|LengthMismatch|ValueOutOfRange)$/, no("invalid_param")],
  [/^TransactionWriteConflict$/, no("server_error")]
]

/** SQLSTATE. A statement that the server refused is rolled back; one cut off with its connection may have committed. */
export const sqlStates: Table = [
  [/^0800[14]/, no("network")],
  [/^08/, maybe("network")],
  [/^(28|42501)/, no("permission_deny")],
  [/^(3[DF]|42[PS]0[12])/, no("not_found")],
  [/^(21|22|42|23502)/, no("invalid_param")],
  [/^(23|44|45|P000)/, no("business_reject")],
  [/^(57014|55P03)/, no("timeout")],
  // 25006 is a write to a read-only server, as during a failover.
  [/^(25006|40001|40P01|53300|57P03)/, no("server_error")],
  [/^(40|5[378])/, maybe("server_error")]
]

export const grpcStatuses: Table = [
  [/^1$/, maybe("cancelled")],
  [/^(2|13|14)$/, maybe("server_error")],
  [/^(3|11)$/, no("invalid_param")],
  [/^4$/, maybe("timeout")],
  [/^5$/, no("not_found")],
  [/^(6|9)$/, no("business_reject")],
  // ABORTED: the operation lost to another one, and was rolled back.
  [/^10$/, no("server_error")],
  [/^(7|16)$/, no("permission_deny")],
  // RESOURCE_EXHAUSTED is also what a reply that was too large gets.
  [/^8$/, maybe("rate_limited")],
  [/^12$/, no("internal_error")]
]

export const jsonRpcCodes: Table = [
  [/^-32(700|600|602)$/, no("invalid_param")],
  [/^-32(601|002)$/, no("not_found")],
  [/^-32603$/, maybe("server_error")],
  [/^-32000$/, maybe("network")],
  [/^-32001$/, maybe("timeout")]
]

export const mongoCodes: Table = [
  [/^(48|11000)$/, no("business_reject")],
  [/^(13|18)$/, no("permission_deny")],
  [/^(2|9|14|28|40|52|53|56|66|73|121|168|51091)$/, no("invalid_param")],
  [/^26$/, no("not_found")],
  [/^112$/, no("server_error")],
  [/^(50|89|262)$/, maybe("timeout")],
  [/^(6|7|64|91|189|10107|1160[02]|1343[56])$/, maybe("server_error")]
]

/** Names and tags that outrank whatever caused them. */
export const strongNames: Table = [
  [/^(Lock|Statement)TimeoutError$/, no("timeout")],
  [/Timeout(Error|Exception)$|^TimedOut$/, maybe("timeout")],
  [/(Abort|Cancell?ed|Cancel)Error$/, maybe("cancelled")],
  [/^InvalidUrlError$/, no("invalid_param")],
  // These drivers resend on their own, so a refused connection may not have been the first.
  [/^(Mongo(ServerSelection|Network)|MaxRetriesPerRequest)Error$/, maybe("network")],
  // The check may have run on a reply.
  [/^(\$?Zod|Schema|Vali)Error$/, maybe("invalid_param")]
]

/** Names and tags that count when no cause says more. Most are the reasons in Effect's AI, SQL and platform errors. */
export const weakNames: Table = [
  [/(Connection|Network|Networking|Transport|SocketClosedUnexpectedly)Error$/, maybe("network")],
  [/^(Client(Closed|Offline)Error|ERR_NETWORK|REQUEST_SEND_ERROR)$/, maybe("network")],
  [/^RateLimitError$/, no("rate_limited")],
  [/^(InternalProviderError|(Invalid|Structured)OutputError|Busy)$/, maybe("server_error")],
  [/^(Deadlock|Serialization)Error$/, no("server_error")],
  [/^((Authentication|Authorization|Unauthorized)Error|PermissionDenied)$/, no("permission_deny")],
  [/^((QuotaExhausted|ContentPolicy|Constraint)Error|UniqueViolation|AlreadyExists)$/, no("business_reject")],
  [/^((InvalidRequest|InvalidUserInput|ToolParameterValidation|SqlSyntax)Error|BadArgument)$/, no("invalid_param")],
  [/^(PrismaClientValidation|MongoInvalidArgument)Error$/, no("invalid_param")],
  [/^NotFound$/, no("not_found")],
  [/^ToolNotFoundError$/, no("unknown_tool")]
]

/** The few errors with no structure at all, by the fixed start of their message. */
export const fixedMessages: Table = [
  [/^(connect ECONNREFUSED|getaddrinfo (ENOTFOUND|EAI_AGAIN)) /, no("network")],
  [/^(fetch failed|Failed to fetch|Load failed|terminated|socket hang up|stream has been aborted)$/, maybe("network")],
  // The first is workerd's. The second is Deno's, for a body that was cut off.
  [/^(\w+: )?Network connection lost\.$|error reading a body from connection/, maybe("network")],
  [/^(Connection (terminated|is closed)|Stream isn't writeable)/, maybe("network")],
  [
    /^(Query read timeout|timeout expired|timeout exceeded when trying to connect|Command timed out)$/,
    maybe("timeout")
  ],
  [/^All fibers interrupted without error$/, maybe("cancelled")],
  // bson throws one kind of error for a bad id and for a reply that it cannot read. Only the first is a refusal.
  [/^(input must be a 24 character hex string|hex string must be 24 characters)/, no("invalid_param")],
  [/^UUID string representation must be|not a valid Decimal128 string/, no("invalid_param")],
  // A Redis error starts with its code. A script or a transaction may have got part of the way.
  [/^(NOAUTH|NOPERM|WRONGPASS) /, no("permission_deny")],
  [/^(WRONGTYPE|ERR (value|wrong|syntax|invalid)) /, maybe("invalid_param")],
  [/^(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY) /, maybe("server_error")]
]
