/** The one way in which a page or an action reaches a write, so that none can forget whose it is. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Classified } from "../errors/colours.ts"
import { parseStored } from "../operations/pendingWrite.ts"
import { readAllOf } from "../operations/stored.ts"
import type { WriteView } from "../operations/views/write.ts"
import { viewWrite } from "../operations/views/write.ts"
import type { WriteRecord } from "../writes/record.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { maySee } from "./operator.ts"
import type { ResultShape } from "./result/shape.ts"
import { shapeOfStored } from "./result/shape.ts"
import { maskSecrets } from "./secrets.ts"
import type { MountedTool, Visit } from "./visit.ts"

export interface Found {
  /** Its secrets are masked. */
  readonly write: WriteView
  readonly record: WriteRecord | undefined
  readonly tool: MountedTool | undefined
  readonly shape: ResultShape | undefined
  /** The parameters of an open request in the clear, when an approver has asked to see everything. */
  readonly revealed: Schema.Json | undefined
  /** Why the write's requests for approval could not be read, such as a missing right on their table. */
  readonly approvalsRefused: string | undefined
}

export const isWriteId = (text: string): boolean => /^[0-9a-f]{32}$/.test(text)

/** Another tenant's write is not found, just as if there were none. */
export const lookUp = Effect.fnUntraced(function* (
  { operator, now, query, tools }: Visit,
  writeId: string
): Effect.fn.Return<Found | undefined, Classified, IdempotencyStore> {
  if (!isWriteId(writeId)) return undefined
  const { record, approvals, refusal } = yield* readAllOf(writeId)
  if (refusal && record === undefined) return yield* refusal
  const view = viewWrite(record, approvals, now)
  if (view === undefined || !maySee(operator, view.scope)) return undefined

  const tool = tools.get(view.tool)
  const shape = tool?.result ?? shapeOfStored(record?.resultSchema)
  const write = yield* maskSecrets(view, { record, approvals, tool, shape })
  const mayReveal = query.has("reveal") && !operator.readOnly && write.approval?.state === "open"
  const revealed = mayReveal ? parseStored(approvals?.params ?? "null") : undefined
  return { write, record, tool, shape, revealed, approvalsRefused: refusal?.message }
})
