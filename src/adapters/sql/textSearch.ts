/**
 * Looks into a row's JSON as plain text. PostgreSQL's JSON functions fail on a damaged record, on `\u0000` and on a lone
 * surrogate, and one such row would fail a whole query or be refused by an index.
 */
import type { Fragment } from "effect/sql/Statement"
import type { Database } from "./database.ts"
import { toAsciiJson } from "./format.ts"

/** The text as it stands in a row, without its quotes. */
const asStored = (text: string): string => toAsciiJson([text]).slice(2, -2)

/** Where `part` first is in `text`, from 1, or 0 if it is not there. */
export const positionIn = ({ sql, dialect }: Database, text: Fragment, part: Fragment): Fragment =>
  sql`${sql.literal(dialect === "pg" ? "strpos" : "instr")}(${text}, ${part})`

export const recordHas = (database: Database, part: string): Fragment => {
  const { sql } = database
  return sql`${positionIn(database, sql`record`, sql`${part}`)} > 0`
}

/** Holds if some object in the record has this field with this value. */
export const hasField = (database: Database, name: string, value: string): Fragment =>
  recordHas(database, `"${asStored(name)}":"${asStored(value)}"`)

type TextField = "scope" | "tool" | "key" | "idempotencyKey" | "summary"

/** Every release writes JSON with no spaces. A row that lacks this start of a field was damaged, or edited by hand. */
const opening = (field: TextField): string => `"${field}":"`

/**
 * This text follows a string value, unless the value is the last in its object. It cannot occur inside a value, where
 * quotes are escaped.
 */
const CLOSING = '","'

export const lacksField = (database: Database, field: TextField): Fragment => {
  const { sql } = database
  return sql`${positionIn(database, sql`record`, sql.literal(`'${opening(field)}'`))} = 0`
}

const textAfter = (database: Database, start: string): Fragment => {
  const { sql } = database
  const position = positionIn(database, sql`record`, sql.literal(`'${start}'`))
  return sql`substr(record, nullif(${position}, 0) + ${sql.literal(String(start.length))})`
}

/** The stored text of the first field of this name, or NULL. Indexes are built on this expression, so it cannot change. */
export const fieldText = (database: Database, field: TextField): Fragment => {
  const { sql, dialect } = database
  const closing = sql.literal(`'${CLOSING}'`)
  if (dialect === "pg") {
    const rest = sql`split_part(record, ${sql.literal(`'${opening(field)}'`)}, 2)`
    return sql`CASE WHEN NOT ${lacksField(database, field)} THEN split_part(${rest}, ${closing}, 1) END`
  }
  const rest = textAfter(database, opening(field))
  return sql`substr(${rest}, 1, coalesce(nullif(instr(${rest}, ${closing}), 0) - 1, length(record)))`
}

/** What `fieldText` gives for a field with this value. */
export const fieldTextOf = (value: string): string => `${asStored(value)}${CLOSING}`.split(CLOSING, 1)[0] ?? ""

/** Only this many characters of a search go into the SQL pattern. More would hardly narrow it further. */
const PATTERN_CHARACTERS = 64

/** Stands for any one character of a row. */
const ANY = undefined

type Pattern = ReadonlyArray<string | typeof ANY>

/**
 * The pattern, in lower case, for one character in any letter case. A letter outside ASCII is stored as an escape such as
 * `\u00e9`. The digits that differ between its cases become wildcards.
 */
const patternOf = (character: string): Pattern => {
  const stored = asStored(character).toLowerCase()
  const upper = character.toUpperCase()
  const cases = [upper, upper.toLowerCase(), character.toLowerCase(), ...(upper === "Σ" ? ["ς"] : [])]
    .map((form) => asStored(form).toLowerCase())
    .filter((form) => form.length === stored.length)
  return Array.from(stored, (unit, index) => (cases.every((form) => form[index] === unit) ? unit : ANY))
}

const asLike = (pattern: Pattern): string =>
  `%${pattern.map((unit) => (unit === ANY ? "_" : unit.replace(/[%_!]/, "!$&"))).join("")}%`

/** SQLite searches quickly only for a plain first character, so a first letter gets one pattern for each of its cases. */
const asGlobs = (pattern: Pattern): ReadonlyArray<string> => {
  const parts = pattern.map((unit) =>
    unit === ANY ? "?" : unit.replace(/[a-z*?[]/, (special) => `[${special}${special.toUpperCase()}]`)
  )
  const [first = ""] = pattern
  const starts = /[a-z]/.test(first) ? [first, first.toUpperCase()] : [parts[0] ?? ""]
  return starts.map((start) => `*${start}${parts.slice(1).join("")}*`)
}

/** Holds for every row whose `column` contains the text in some letter case, and for a few others. */
export const mayContain = (database: Database, text: string, column = database.sql.literal("record")): Fragment => {
  const { sql, dialect } = database
  const pattern = Array.from(text).slice(0, PATTERN_CHARACTERS).flatMap(patternOf)
  if (dialect === "pg") {
    const lowered = /^\d+$/.test(text) ? column : sql`lower(${column} COLLATE "C")`
    // `strpos` knows no wildcards, and is more than twice as fast as `LIKE`.
    return pattern.includes(ANY)
      ? sql`${lowered} LIKE ${asLike(pattern)} ESCAPE '!'`
      : sql`strpos(${lowered}, ${pattern.join("")}) > 0`
  }
  // `LIKE` would ignore case by itself, but it is six times slower where SQLite was built with ICU.
  return sql.or(asGlobs(pattern).map((glob) => sql`${column} GLOB ${glob}`))
}

/** Holds for every write whose key, summary, idempotency key or labels contain the text, and for a few others. */
export const mayMatchSearch = (database: Database, text: string): Fragment => {
  const { sql } = database
  const fields = (["key", "summary", "idempotencyKey"] as const).map((field) => fieldText(database, field))
  const places = [...fields, textAfter(database, '"labels":{')].map((place) => mayContain(database, text, place))
  // The test of the whole record is cheap, so it comes first. It is cheaper still for a number, which has no letter case.
  // The test of single fields then rules out a word that is in every record, such as the tool's name.
  const number = /\d{4,}/.exec(text)?.[0] ?? text
  const ofRecord = [...new Set([number, text])].map((part) => mayContain(database, part))
  return sql`CASE WHEN ${sql.and(ofRecord)} THEN ${sql.or(places)} END`
}
