/** The longest message, in UTF-16 units, that reaches a model, a span or a stored record. */
export const MESSAGE_LIMIT = 2000

/** What stands in for a secret. It is how Effect prints a `Redacted`. */
export const MASK = "<redacted>"

const SECRET_NAME =
  "token|secret|password|passwd|pwd|passphrase|signature|credentials?|(?:api|access|secret|private)[_-]?key"

// In each pattern the first group stays and the rest is masked. Each starts on a literal and has no nested repetition,
// so the time taken is linear in the text.
const secrets: ReadonlyArray<RegExp> = [
  // The user and password of a URL; the second form is for a password with an unescaped "/", "?" or "#".
  /(:\/\/)[^\s/?#"]+(?=@)/g,
  /(:\/\/)[^\s/:@"]{0,128}:(?!\d+[/?#])[^\s@"]{1,128}(?=@)/g,
  // Query parameters, form fields and connection strings, as written or percent-encoded inside another URL.
  new RegExp(`((?:${SECRET_NAME}|[_-]key|[_-]auth|assertion)(?:\\]|%5D)?(?:=|%3D))[^\\s&#"'<>]+`, "gi"),
  /([?&;](?:key|sig|auth|authorization|code|jwt|pass|appid|session|session_?id|sid|[a-z]{1,20}Key)=)[^\s&#"'<>]+/gi,
  // Quoted fields of JSON or of a printed object.
  new RegExp(`((?:${SECRET_NAME})\\\\?["']?\\s{0,4}[:=]\\s{0,4}\\\\?")[^"]+?(?=\\\\?"|$)`, "gi"),
  new RegExp(`((?:${SECRET_NAME})'?\\s{0,4}[:=]\\s{0,4}')[^']+`, "gi"),
  // Headers.
  /(\bbearer(?:\s{1,4}|%20))(?!(?:token|auth|authentication|scheme)(?:[\s.,;:]|$)|(?:realm|error)=)[\w.~+/=%|:-]+/gi,
  /(authorization\\?["']?[:=]\s{0,4}\\?["']?(?:(?:basic|digest|token|bearer|bot|apikey|key) |(?=[^\s"']{16})))[^\s"',\\]+/gi,
  /((?:api-key|-token|-secret): {0,4})[^\s"',]+/gi,
  /(\bcookie: {0,4})[^\s=:]{1,128}=[^\r\n"']+/gi,
  // Keys and signed tokens that are known by their prefix.
  /()\b(?:[sr]k_(?:live|test)_|whsec_|sk-(?=[\w-]{16})|gh[pousr]_|github_pat_|xox[abprs]-|eyJ(?=[\w-]{12}))[\w.-]{4}[\w.-]*/g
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
  return start.replace(/[\uD800-\uDBFF]$/, "").toWellFormed() + CUT_NOTICE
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
