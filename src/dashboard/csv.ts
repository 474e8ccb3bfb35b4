/** Writes as a CSV file (RFC 4180) for a spreadsheet. */
import type { ListedWrite } from "../operations/activity.ts"
import { redact } from "../redaction/text.ts"
import { isoOf } from "./ui/parts.ts"

/**
 * The start of a formula. Some spreadsheets split a line at semicolons or tabs and then ignore our quotes, so a cell can
 * also begin after one of those.
 */
const FORMULA = /(?<=^|[;\t\r\n])(?=[\s"]{0,100}[=+\-@＝＋－＠])/g

/** An apostrophe makes a spreadsheet take what follows as text. */
export const csvCell = (text: string): string => `"${text.replace(FORMULA, "'").replaceAll('"', '""')}"`

const labelsOf = ({ labels }: ListedWrite): string =>
  JSON.stringify(labels, (_, value: unknown) => (typeof value === "string" ? redact(value) : value))

const columns: Readonly<Record<string, (write: ListedWrite) => string>> = {
  claimed_at: ({ claimedAt }) => isoOf(claimedAt),
  status: ({ status }) => status,
  summary: ({ summary = "" }) => redact(summary),
  tenant: ({ scope }) => scope,
  tool: ({ tool }) => tool,
  key: ({ key }) => key,
  occurrence: ({ occurrence }) => String(occurrence),
  labels: labelsOf,
  approved_by: ({ approvedBy = "" }) => approvedBy,
  idempotency_key: ({ idempotencyKey }) => idempotencyKey,
  write_id: ({ writeId }) => writeId,
  updated_at: ({ updatedAt }) => isoOf(updatedAt)
}

/** It begins with a byte order mark, without which Excel does not read the file as UTF-8. */
export const CSV_HEADER: string = `\uFEFF${Object.keys(columns).join(",")}\r\n`

export const csvLine = (write: ListedWrite): string =>
  `${Object.values(columns)
    .map((read) => csvCell(read(write)))
    .join(",")}\r\n`
