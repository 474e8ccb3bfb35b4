/** What stands in for a row that cannot be read. Taking the row for a missing one would let its write be sent again. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { WriteRecord } from "../../writes/record.ts"
import type { Row } from "./format.ts"

/** A settled row that is found damaged is marked `Unknown`, to be listed. `updated_at` then keeps what it was. */
export const WAS = { Applied: -1, NotApplied: -2 } as const

/** The fields that name a write come first. */
const HEAD = 65_536

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Union([Schema.String, Schema.Int])))

/** Finds top-level fields in text that may not be JSON. Labels can have the same names, so it stops before them. */
const fieldsOf = ({ text = "", writeId }: Row): ((name: string) => string | number | undefined) => {
  const head = text.slice(0, HEAD).split('"labels":', 1)[0] ?? ""
  const find = (name: string) =>
    Option.getOrUndefined(parse(new RegExp(`[{,]\\s*"${name}":\\s*("(?:[^"\\\\]|\\\\.)*"|\\d+)`).exec(head)?.[1]))
  return (find("writeId") ?? writeId) === writeId ? find : () => undefined
}

const END_OF_TIME = 8.64e15

/** A time that makes no sense keeps its place in the order of the list, where SQLite puts text last. */
export const asTime = (value: number): number =>
  value < END_OF_TIME ? Math.max(Math.ceil(value), -END_OF_TIME) : END_OF_TIME

/** A write in doubt that only a person settles. It has the row's own version, so their decision replaces the row. */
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
