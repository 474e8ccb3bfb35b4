/**
 * How a workflow puts a question about a step on a person's list. The question is a record of its own, so the record of
 * the step's write stays true, and a read, which has no record, can be asked about too.
 */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { safeText } from "../../redaction/text.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { writeIdOf } from "../../writes/keys.ts"
import { CurrentLabels } from "../../writes/labels.ts"
import { isIn, isSettled } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { stamp } from "../../writes/store/access.ts"
import type { Intent } from "../../writes/transitions.ts"
import { listUnrecorded, reopen } from "../../writes/transitions.ts"
import { closeQuestion } from "../../writes/transitions/workflow.ts"
import { changeRecord, insertRecord, readRecord } from "./records.ts"

export interface About {
  readonly name: string
  readonly scope: string
  readonly execution: string
  readonly tool: { readonly name: string }
}

export interface Question {
  /** The question's record, which holds the person's answer once there is one. */
  readonly read: Effect.Effect<WriteRecord | undefined, Classified>
  /** Lists the question, unless it is listed already. An earlier answer is dropped. */
  readonly ask: (text: string) => Effect.Effect<WriteRecord, Classified>
  /** Takes the question off the list, if it is there. If the store fails, a person can still settle it. */
  readonly close: Effect.Effect<void>
}

/** Lists a write that only a person may settle, and gives its new record. */
export const listForPerson = Effect.fnUntraced(function* (
  intent: Intent,
  note: string,
  execution: string
): Effect.fn.Return<WriteRecord, Classified> {
  const record = yield* readRecord(intent.writeId)
  if (record) return yield* reopenForPerson(record, note, execution, intent.params)
  const listed = listUnrecorded(intent, note, yield* stamp, {
    labels: yield* CurrentLabels,
    execution,
    onlyPersonSettles: true
  })
  return yield* insertRecord(listed)
})

export const reopenForPerson = (
  record: WriteRecord,
  note: string,
  by: string,
  params?: string
): Effect.Effect<WriteRecord, Classified> =>
  isSettled(record)
    ? changeRecord(record, (now, at) => (isSettled(now) ? reopen(now, { by, note, params }, at) : undefined))
    : Effect.succeed(record)

export const questionAbout = (step: About, topic: "parameters" | "result" | "undo"): Question => {
  const { scope, execution } = step
  const [tool, key] = [`workflow step ${step.tool.name}`, `${execution}/${step.name}/${topic}`]
  const writeId = writeIdOf(scope, tool, key)
  const intent: Intent = { writeId, scope, tool, key, occurrence: 1, params: "{}", paramsHash: "" }
  const note = "The stored data fits the code again, so the workflow has gone on."
  return {
    read: readRecord(writeId),
    ask: (text) => listForPerson(intent, safeText(text, 1000), execution),
    close: readRecord(writeId).pipe(
      Effect.flatMap((record) =>
        isIn(record, "Unknown")
          ? changeRecord(record, (now, at) =>
              isIn(now, "Unknown") ? closeQuestion(now, execution, note, at) : undefined
            )
          : Effect.void
      ),
      Effect.ignore
    )
  }
}

/** Logs a problem that a person must deal with. */
export const logForPerson = (step: About, text: string): Effect.Effect<void> =>
  logProblem("Error", text, { tool: step.tool.name, execution: step.execution })
