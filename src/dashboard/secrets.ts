/** A view masks what looks like a secret. A schema also knows the `Redacted` fields that do not look like one. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import type { HistoryEntry } from "../operations/history.ts"
import { maskBySchema } from "../operations/masking.ts"
import { parseStored } from "../operations/pendingWrite.ts"
import { holdsResult } from "../operations/views/historyWording.ts"
import type { WriteView } from "../operations/views/write.ts"
import { maskJson } from "../redaction/secrets.ts"
import { MASK } from "../redaction/text.ts"
import type { ApprovalRecord } from "../writes/approvals/request.ts"
import type { JsonCodec } from "../writes/definition.ts"
import { readStored } from "../writes/definition.ts"
import { isIn, sentParamsOf } from "../writes/reading.ts"
import type { WriteRecord } from "../writes/record.ts"
import type { ResultShape } from "./result/shape.ts"
import type { MountedTool } from "./visit.ts"

export interface Sources {
  readonly record: WriteRecord | undefined
  readonly approvals: ApprovalRecord | undefined
  readonly tool: MountedTool | undefined
  readonly shape: ResultShape | undefined
}

/** This also masks a secret where another field repeats it. */
const maskDeclared = <Shown extends Schema.Json | undefined>(
  codec: JsonCodec<unknown> | undefined,
  shown: Shown,
  storedText: string | null | undefined
): Effect.Effect<Schema.Json | Shown> =>
  codec === undefined || shown === undefined || !storedText
    ? Effect.succeed(shown)
    : Effect.map(readStored(codec, storedText), (read) => (Exit.isSuccess(read) ? maskJson(shown, read.value) : shown))

const maskResult = ({ tool, shape }: Sources, shown: Schema.Json, storedText: string | null | undefined) =>
  Effect.map(maskDeclared(tool?.hasSecrets ? tool.write.result : undefined, shown, storedText), (json) =>
    shape ? maskBySchema(json, shape.document) : json
  )

const mayHaveSecrets = ({ tool, shape }: Sources): boolean =>
  tool?.hasSecrets ?? (shape === undefined || JSON.stringify(shape.document).includes('"writeOnly":true'))

/** Some entries of a history keep the start of a result. It is hidden whole if its secret parts cannot be told from the rest. */
const maskFormerResult = (sources: Sources, entry: HistoryEntry): Effect.Effect<HistoryEntry> => {
  const { message } = entry
  if (!message || !holdsResult(entry) || !mayHaveSecrets(sources)) return Effect.succeed(entry)
  const json = sources.shape && parseStored(message)
  if (json === undefined) return Effect.succeed({ ...entry, message: MASK })
  return Effect.map(maskResult(sources, json, message), (masked) => ({ ...entry, message: JSON.stringify(masked) }))
}

export const maskSecrets = Effect.fnUntraced(function* (
  write: WriteView,
  sources: Sources
): Effect.fn.Return<WriteView> {
  const { record, approvals, tool } = sources
  const codec = tool?.hasSecrets ? tool.write.params : undefined
  const sent = isIn(record, "InFlight") || isIn(record, "Unknown") ? sentParamsOf(record) : undefined
  const storedResult = isIn(record, "Applied") ? record.state.result : undefined
  let { approval } = write
  if (approval) {
    const params = yield* maskDeclared(codec, approval.params, approvals?.params)
    const masked = approval.masked || JSON.stringify(params) !== JSON.stringify(approval.params)
    approval = { ...approval, params, masked }
  }
  return {
    ...write,
    approval,
    params: yield* maskDeclared(codec, write.params, sent),
    result: write.result === undefined ? undefined : yield* maskResult(sources, write.result, storedResult),
    history: yield* Effect.forEach(write.history, (entry) => maskFormerResult(sources, entry))
  }
})
