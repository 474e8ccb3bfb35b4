/**
 * Makes a stand-in record for a row that cannot be read. If the row were treated as missing, its write could be sent
 * again.
 */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { WriteRecord } from "../../writes/record.ts"
import type { Row } from "./format.ts"

/**
 * A settled row that is found to be damaged gets the state `Unknown`, so that it is listed for a person. Its
 * `updated_at` is set to one of these values, to remember the state that it had.
 */
export const WAS = { Applied: -1, NotApplied: -2 } as const

/** Only this many characters are searched, since the fields that identify a write come first. */
const HEAD = 65_536

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Union([Schema.String, Schema.Int])))

/**
 * Finds top-level fields in text that may not be valid JSON. It stops before the labels, since a label can have the
 * same name as a field.
 */
const fieldsOf = ({ text = "", writeId }: Row): ((name: string) => string | number | undefined) => {
  const head = text.slice(0, HEAD).split('"labels":', 1)[0] ?? ""
  const find = (name: string) =>
    Option.getOrUndefined(parse(new RegExp(`[{,]\\s*"${name}":\\s*("(?:[^"\\\\]|\\\\.)*"|\\d+)`).exec(head)?.[1]))
  return (find("writeId") ?? writeId) === writeId ? find : () => undefined
}

const END_OF_TIME = 8.64e15

/** Turns a damaged time into a valid one that sorts in the same place. SQLite sorts text after all numbers. */
export const asTime = (value: number): number =>
  value < END_OF_TIME ? Math.max(Math.ceil(value), -END_OF_TIME) : END_OF_TIME

/**
 * The stand-in is a write in doubt that only a person may settle. It has the row's own version, so that the person's
 * decision replaces the row.
 */
export const standInFor = (row: Row): WriteRecord => {
  const field = fieldsOf(row)
  const text = (name: string, otherwise: string) => {
    const value = field(name)
    return typeof value === "string" ? value : otherwise
  }
  const generation = field("generation")
  const was = (["Applied", "NotApplied"] as const).find((tag) => row.state === tag || row.updatedAt === WAS[tag])
  const said = was === undefined ? "" : ` Its row said that the write was ${was === "Applied" ? "" : "not "}applied.`
  const claimedAt = asTime(row.claimedAt)
  return {
    writeId: row.writeId,
    version: row.version,
    scope: text("scope", ""),
    tool: text("tool", "(unknown)"),
    key: text("key", "(unknown)"),
    paramsHash: text("paramsHash", ""),
    idempotencyKey: text("idempotencyKey", ""),
    generation: typeof generation === "number" ? generation : 0,
    claim: row.version,
    claimedAt,
    updatedAt: claimedAt,
    state: {
      _tag: "Unknown",
      params: "null",
      endedAt: claimedAt,
      failure: { code: "internal_error", message: `The stored record of this write is damaged.${said}` },
      onlyPersonSettles: true,
      ...((was === "Applied" || row.text?.includes('"needsNewKey":true')) && { needsNewKey: true })
    },
    audit: [],
    damaged: true
  }
}
