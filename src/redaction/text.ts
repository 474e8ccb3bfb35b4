import type * as Schema from "effect/Schema"

/** The longest message, in UTF-16 units, that reaches a model, a span or a stored record. */
export const MESSAGE_LIMIT = 2000

/** What stands in for a secret. It is how Effect prints a `Redacted`. */
export const MASK = "<redacted>"

const SECRET_NAME =
  "token|secret|password|passwd|pwd|passphrase|signature|credentials?|(?:api|access|secret|private)[_-]?key"

/** Keys that only name or order things, which a model may need to read. */
const PLAIN_KEY = "idempotency|sort|partition|primary|foreign|cache|public"

/** Words that follow "Bearer" in prose. */
const AFTER_BEARER = "tokens?|auth|authentication|authorization|scheme|header|prefix|credentials?|bonds?|of|is|or|and"

const AUTH_SCHEME = "basic|digest|token|bearer|bot|apikey|key|oauth|negotiate|ntlm|dpop|ssws"

// In each pattern the first group stays and the rest is masked. Each starts on a literal and repeats only single
// characters, so the time taken is linear in the text and the engine's stack does not grow with it.
const secrets: ReadonlyArray<RegExp> = [
  /(-----BEGIN [A-Z ]{0,16}PRIVATE KEY-----)[^]+?(?=-----END|$)/g,
  // The user and password of a URL; the second form is for a password with an unescaped "/", "?" or "#".
  /(:\/\/)[^\s/?#"]+(?=@)/g,
  /(:\/\/)[^\s/:@"[]{0,128}:(?!\d+[/?#])[^\s@"]{1,128}(?=@)/g,
  /(%3A%2F%2F)[^\s/&@"]{1,256}?(?=%40)(?<=%3A(?!%2F%2F)[^\s/]{1,256})/gi,
  // Query parameters, form fields and connection strings, as written or percent-encoded inside another URL.
  new RegExp(
    `((?:${SECRET_NAME}|[_-]key(?<!(?:${PLAIN_KEY}).key)|[_-]auth|assertion)(?:\\]|%5D)?(?:=|%3D))[^\\s&#"'<>]+`,
    "gi"
  ),
  /([?&;](?:key|sig|auth|authorization|code(?==[^\s&]{8})|jwt|pass|appid|session|session_?id|sid)=)[^\s&#"'<>]+/gi,
  new RegExp(`([?&;](?!${PLAIN_KEY})[A-Za-z]{1,20}Key=)[^\\s&#"'<>]+`, "g"),
  // Quoted fields of JSON, of JSON inside a JSON string, and of a printed object.
  new RegExp(`((?:${SECRET_NAME}|cookie)["']?\\s{0,4}[:=]\\s{0,4}")[^"][^]*?(?=(?<!\\\\)"|$)`, "gi"),
  new RegExp(`((?:${SECRET_NAME}|cookie)(?:\\\\")?\\s{0,4}[:=]\\s{0,4}\\\\")(?!\\\\")[^]+?(?=(?<!\\\\)\\\\"|$)`, "gi"),
  new RegExp(`((?:${SECRET_NAME}|cookie)'?\\s{0,4}[:=]\\s{0,4}')[^']+`, "gi"),
  // A bare value needs a digit, which tells "password: hunter2" from "password: required".
  new RegExp(`((?:${SECRET_NAME})"?: {0,4})(?=[\\w+/=.~!@#$%^&*-]{6})(?=[^\\s"',]{0,64}\\d)[^\\s"',}]+`, "gi"),
  // Headers. In lower case, "bearer" before a plain word is prose.
  new RegExp(
    `(\\b(?:Bearer|BEARER|bearer(?! [A-Za-z]{1,15}(?:[.,;:]?(?:\\s|$))))(?:\\s{1,4}|%20))` +
      `(?!(?:${AFTER_BEARER})[.,;:]?(?:\\s|$)|(?:realm|error)=)[\\w.~+/=%|:-]+`,
    "g"
  ),
  new RegExp(
    `(authorization\\\\?["']?[:=]\\s{0,4}\\\\?["']?(?:(?:${AUTH_SCHEME}) |(?=[^\\s"']{16})))[^\\s"',\\\\]+`,
    "gi"
  ),
  /((?:api-key|-token|-secret): {0,4})[^\s"',]+/gi,
  /(\bcookie: {0,4})[^\s=:]{1,128}=[^\r\n"']+/gi,
  // Webhooks and bots whose path is their secret.
  /(hooks\.slack\.com\/services\/|\/api\/webhooks\/\d{1,24}\/|api\.telegram\.org\/bot)[\w/:-]+/g,
  // Keys and signed tokens that are known by their prefix.
  /()\b(?:[sr]k_(?:live|test)_|whsec_|sk-(?=[\w-]{16})|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w.-]{4}[\w.-]*/g,
  /()\b(?:eyJ[\w-]{12}|AIza[\w-]{35}|A[KS]IA[A-Z\d]{16})[\w.-]*/g
]

/** Masks credentials in URLs, secret parameters and fields, bearer tokens and well-known API keys. */
export const redact = (text: string): string => secrets.reduce((out, secret) => out.replace(secret, `$1${MASK}`), text)

const secretName = new RegExp(`(?:${SECRET_NAME}|authorization|cookie)$`, "i")

/** Whether a field with this name usually holds a credential. */
export const isSecretName = (name: string): boolean => secretName.test(name.slice(-32))

const CUT_NOTICE = "… [truncated: the rest was cut]"

/** The start of a text and a notice, in at most `limit` units. It splits no character. */
export const cut = (text: string, limit: number): string => {
  const start = text.slice(0, Math.max(0, limit - CUT_NOTICE.length))
  return start.replace(/[\uD800-\uDBFF]$/, "").toWellFormed() + CUT_NOTICE.slice(0, limit)
}

/** Well-formed text of at most `limit` units, which says so when it was cut. */
export const bound = (text: string, limit: number = MESSAGE_LIMIT): string =>
  text.length <= limit ? text.toWellFormed() : cut(text, limit)

/** Text that is fit for a model. Redaction comes first: half a secret no longer looks like one. */
export const safeText = (text: string, limit: number = MESSAGE_LIMIT): string => bound(redact(text), limit)

/** Writes control and text-direction characters as escapes, so that text cannot forge a log line or steer a terminal. */
export const escapeControls = (text: string): string =>
  text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (char) =>
    char === "\n" ? "\\n" : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`
  )

/**
 * The store holds `Redacted` fields in the clear, and with no schema to go by, only their looks give them away. Nothing
 * is cut. Text that is not JSON gives `null`.
 */
export const parseMasked = (json: string): Schema.Json => {
  try {
    return JSON.parse(json, (name, value) =>
      isSecretName(name) ? MASK : typeof value === "string" ? redact(value) : value
    )
  } catch {
    return null
  }
}
