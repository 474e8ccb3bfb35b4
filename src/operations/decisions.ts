/** A person's two decisions about a write: to settle it, and to put it back in doubt. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Classified, PermanentError } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { problemWithSignature } from "../writes/limits.ts"
import { doubtOf, isLeased, isSettled, PATH_TOOL, shownVersionOf } from "../writes/reading.ts"
import type { StoredResult, WriteRecord } from "../writes/record.ts"
import { updateRecord } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { applyOperatorDecision, reopen } from "../writes/transitions.ts"
import type * as Verdict from "../writes/Verdict.ts"
import { readRecord } from "./stored.ts"

/** Who settled a write, in at most 200 characters, and why, in at most 2,000. */
export interface Decision {
  readonly by: string
  readonly note?: string | undefined
  /** With `notApplied`: send the next attempt under a new key, for a service that has stored a refusal of this one. */
  readonly newKey?: boolean | undefined
}

export type FinalVerdict = Verdict.Applied<unknown> | Verdict.NotApplied

/** In characters of JSON. */
const MAX_RESULT = 1_000_000

/** Past this, a write can only be settled as applied, once. So its audit list never has to drop an entry. */
const MAX_DECISIONS = 100

export const invalid = (message: string): PermanentError => permanent({ code: "invalid_param", message })

const refused = (message: string): PermanentError => permanent({ code: "business_reject", message })

const changed = () =>
  permanent({ code: "key_conflict", message: "The write has changed since it was read. Look again." })

const tooManyDecisions = () =>
  invalid(`This write has had ${MAX_DECISIONS} decisions, the most that are kept. Nothing was changed.`)

/** The JSON text of a verdict's result. */
export const resultOf = (verdict: FinalVerdict): Effect.Effect<StoredResult, PermanentError> => {
  if (verdict?._tag === "NotApplied") return Effect.undefined
  if (verdict?._tag !== "Applied") return invalid("The verdict must be Verdict.applied(json) or Verdict.notApplied.")
  if (verdict.value === undefined) return Effect.undefined
  if (!Schema.is(Schema.Json)(verdict.value)) {
    return invalid("The result must be JSON, as the tool's success schema encodes it.")
  }
  const text = JSON.stringify(verdict.value)
  return text.length <= MAX_RESULT
    ? Effect.succeed(text)
    : invalid(`The result must be at most ${MAX_RESULT} characters of JSON, got ${text.length}.`)
}

export const existingRecord = (writeId: string): Effect.Effect<WriteRecord, Classified, IdempotencyStore> =>
  typeof writeId === "string"
    ? Effect.flatMap(readRecord(writeId), (record) =>
        record && record.tool !== PATH_TOOL
          ? Effect.succeed(record)
          : permanent({ code: "not_found", message: "There is no such write." })
      )
    : invalid("writeId must be text.")

const isAt = (record: WriteRecord, version: string): boolean =>
  version === shownVersionOf(record) || version === record.version

/** The record that a person may decide about: nobody is sending it. */
const idleRecord = Effect.fnUntraced(function* (writeId: string) {
  const record = yield* existingRecord(writeId)
  if (!isLeased(record, yield* Clock.currentTimeMillis)) return record
  return yield* refused("A call is sending this write. Wait for it to end.")
})

export const resolveWrite = Effect.fnUntraced(function* (
  write: { readonly writeId: string; readonly version: string },
  verdict: FinalVerdict,
  { by, note, newKey = false }: Decision
): Effect.fn.Return<void, Classified, IdempotencyStore> {
  const problem = problemWithSignature(by, note)
  if (problem !== undefined) return yield* invalid(problem)
  const result = yield* resultOf(verdict)
  const landed = verdict._tag === "Applied"
  if (landed && newKey) return yield* invalid("newKey goes only with Verdict.notApplied.")

  const seen = yield* idleRecord(write.writeId)
  const agreesWithNews = landed && write.version !== undefined && write.version === seen.versionBeforeLanding
  if (!isAt(seen, write.version) && !agreesWithNews) return yield* changed()
  if (seen.audit.length >= MAX_DECISIONS + (landed ? 1 : 0)) return yield* tooManyDecisions()
  const entry = {
    by,
    ...(note !== undefined && { note }),
    newKey,
    verdict: landed ? "applied" : "not-applied"
  } as const
  const stored = yield* updateRecord(yield* IdempotencyStore, seen, (record, stamp) => {
    const doubt = doubtOf(record, stamp.now)
    return doubt && applyOperatorDecision(record, doubt, entry, result, stamp)
  })
  if (stored === undefined) return yield* changed()
})

export const reopenWrite = Effect.fnUntraced(function* (
  write: { readonly writeId: string; readonly version?: string | undefined },
  { by, note }: { readonly by: string; readonly note: string }
): Effect.fn.Return<void, Classified, IdempotencyStore> {
  const problem = problemWithSignature(by, note)
  if (problem !== undefined) return yield* invalid(problem)
  if (!note?.trim()) return yield* invalid("note must say why the write is reopened.")

  const seen = yield* idleRecord(write.writeId)
  if (write.version !== undefined && !isAt(seen, write.version)) return yield* changed()
  if (!isSettled(seen)) return yield* refused("This write is in doubt already.")
  if (seen.idempotent)
    return yield* refused("This write is idempotent, so it is never in doubt. Make it again instead.")
  if (seen.audit.length >= MAX_DECISIONS) return yield* tooManyDecisions()
  const stored = yield* updateRecord(yield* IdempotencyStore, seen, (record, stamp) =>
    isSettled(record) ? reopen(record, { by, note }, stamp) : undefined
  )
  if (stored === undefined) return yield* changed()
})
