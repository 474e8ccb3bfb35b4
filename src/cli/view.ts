/** One write, as the command line presents it. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import type { HistoryEntry } from "../operations/history.ts"
import type { PendingWrite } from "../operations/pendingWrite.ts"
import { readAllOf } from "../operations/stored.ts"
import { detailsOf, sentenceOf } from "../operations/views/historyWording.ts"
import { approvalText, statusText } from "../operations/views/wording.ts"
import type { ApprovalView, ViewOptions, WriteView } from "../operations/views/write.ts"
import { viewWrite } from "../operations/views/write.ts"
import type { AuditEntry } from "../writes/record.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { columns, time } from "./layout.ts"
import type { Problem } from "./problems.ts"
import { problem } from "./problems.ts"
import { warn } from "./root.ts"

export const requireWrite = Effect.fnUntraced(function* (
  id: string,
  options?: ViewOptions
): Effect.fn.Return<WriteView, Problem | Classified, IdempotencyStore> {
  const { record, approvals, refusal } = yield* readAllOf(id)
  if (refusal) yield* warn(`Approvals are left out. ${refusal.message}`)
  const write = viewWrite(record, approvals, yield* Clock.currentTimeMillis, options)
  return write ?? (yield* problem("noSuchWrite", `There is no write ${id} in this store.`))
})

type Marks = { readonly [Name in "accepted" | "reopened" | "damaged" | "occurrence"]?: PendingWrite[Name] | undefined }

export const marksOf = ({ accepted, reopened, damaged, occurrence = 1 }: Marks): string =>
  [damaged && "damaged", reopened && "reopened", accepted && "accepted", occurrence > 1 && `occurrence ${occurrence}`]
    .filter(Boolean)
    .join(", ")

type Field = readonly [label: string, text: string | undefined]

const describeDecision = ({ at, by, note, verdict, newKey }: AuditEntry): string =>
  `${time(at)} ${statusText[verdict]}${newKey ? " (new key)" : ""}, by ${by}${note === undefined ? "" : `: ${note}`}`

const describeEvent = (entry: HistoryEntry): Field => {
  const details = detailsOf(entry).map(([name, value]) => ` ${name}: ${JSON.stringify(value)}`)
  return ["History", `${time(entry.at)} ${sentenceOf(entry)}${details.join("")}`]
}

const describeApproval = ({ approvalId, state, reason, params, masked, expiresAt }: ApprovalView): Array<Field> => [
  ["Approval", `${approvalText[state]}${state === "open" ? `, until ${time(expiresAt)}` : ""}`],
  ["Approval ID", approvalId],
  ["Reason", reason],
  ["To be sent", state === "open" || state === "granted" ? JSON.stringify(params) : undefined],
  ["Masked", masked && state === "open" ? "Part of that looks like a credential. To see it, add --reveal." : undefined]
]

const optionalTime = (at: number | undefined): string | undefined => (at === undefined ? undefined : time(at))

export const describeWrite = (write: WriteView): Array<string> => {
  const { accepted, approval, error } = write
  const marks = marksOf(write)
  const fields: ReadonlyArray<Field> = [
    ["ID", write.writeId],
    ["Status", `${statusText[write.status]}${marks && ` (${marks})`}`],
    ["Summary", write.summary],
    ["Tool", write.tool],
    ["Scope", write.scope],
    ["Key", write.key],
    ["Idempotency key", write.idempotencyKey],
    ["Parameters", JSON.stringify(write.params)],
    ["Result", JSON.stringify(write.result)],
    ["Error", error && `${error.code}: ${error.message}`],
    ["Job", accepted?.handle],
    ["Job due", optionalTime(accepted?.dueAt)],
    ...Object.entries(write.labels).map(([name, value]): Field => ["Label", `${name}=${value}`]),
    ["Trace", write.traceId],
    ["Claimed", optionalTime(write.claimedAt)],
    ["Send ended", optionalTime(write.endedAt)],
    ["Updated", time(write.updatedAt)],
    ["Version", write.version],
    ...(approval ? describeApproval(approval) : []),
    ...write.history.map(describeEvent),
    ...write.audit.map((entry): Field => ["Decision", describeDecision(entry)])
  ]
  return columns(fields.flatMap(([label, text]) => (text ? [[label, text]] : [])))
}
