/** What a history keeps about a call beside its result. Stored histories hold it, so only add optional fields. */
import type * as Prompt from "effect/ai/Prompt"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import { KeptSteps } from "../../tools/path/stored.ts"
import { MARK } from "./mark.ts"

export const Note = Schema.Struct({
  /** For a sequence that has not finished: the id of its path, and the steps that it has made or passed over. */
  rerun: Schema.optionalKey(Schema.Struct({ id: Schema.String, kept: KeptSteps })),
  /** The call never had a result of its own. It is red only because the store could not be read. */
  unchecked: Schema.optionalKey(Schema.Boolean)
})

export type Note = typeof Note.Type

export interface NotedResult {
  readonly result: ToolResult
  readonly note?: Note | undefined
}

const Stored = Schema.toCodecJson(Note)

const [decode, encode] = [Schema.decodeUnknownOption(Stored), Schema.encodeSync(Stored)]

type Options = Prompt.ToolResultPart["options"]

/** The note in the options of a result. A damaged note counts as an empty one. */
export const noteIn = (options: Options | undefined): Note => Option.getOrElse(decode(options?.[MARK]), () => ({}))

/** These options with this note in place of the one that they had. */
export const withNote = ({ [MARK]: _replaced, ...options }: Options = {}, note: Note = {}): Options =>
  Object.keys(note).length === 0 ? options : { ...options, [MARK]: encode(note) }
