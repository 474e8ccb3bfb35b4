/** Puts a reply's calls together from their pieces. Endpoints repeat and change indexes, ids and names in many ways. */
import * as Arr from "effect/Array"
import * as Result from "effect/Result"
import { agreed, isComplete, readArguments } from "./arguments.ts"
import { ambiguous } from "./breakdown.ts"
import type { Mended } from "./format.ts"
import type { Fields } from "./json.ts"

/** One piece of a call. If it has no id, name or arguments, that field is an empty string. */
export interface CallPiece {
  readonly index: unknown
  readonly id: string
  readonly name: string
  readonly arguments: string
  /** The piece as it came, for the fields that only its format knows. */
  readonly source: Fields
}

export interface WholeCall {
  readonly id: string
  readonly name: string
  readonly arguments: string
  readonly pieces: Draft
}

/** Pieces that are known to be of one call. */
type Draft = Arr.NonEmptyArray<CallPiece>

const idOf = (draft: Draft): string => draft.find(({ id }) => id !== "")?.id ?? ""

/** A name may come in parts, be repeated, grow with each piece, or come in parts and then whole. */
const nameReadings = (draft: ReadonlyArray<CallPiece>): Array<string> => {
  const parts = draft.map(({ name }) => name).filter((name) => name !== "")
  const last = parts.at(-1) ?? ""
  const grows = parts.every((part, at) => part.startsWith(parts[at - 1] ?? ""))
  const endsWhole = parts.slice(0, parts.indexOf(last)).join("") === last
  return Arr.dedupe(grows || endsWhole ? [last, parts.join("")] : [parts.join("")])
}

const readName = (draft: Draft, names: ReadonlySet<string>): Mended<string> => {
  const readings = nameReadings(draft)
  const offered = readings.filter((name) => names.has(name))
  return offered.length > 1 ? ambiguous("a tool's name") : Result.succeed(offered[0] ?? readings[0] ?? "")
}

const readCall = (pieces: Draft, names: ReadonlySet<string>): Mended<WholeCall> =>
  Result.map(
    Result.all({ name: readName(pieces, names), arguments: readArguments(pieces.map((piece) => piece.arguments)) }),
    (call) => ({ ...call, id: idOf(pieces), pieces })
  )

/** Groups the pieces that have one index and one id. A piece with no id continues the latest one with its index. */
const draftsOf = (pieces: ReadonlyArray<CallPiece>): Array<Draft> => {
  const drafts: Array<Draft> = []
  const latest = new Map<unknown, Draft>()
  for (const piece of pieces) {
    const sameId = drafts.filter(([{ id }]) => id === piece.id)
    // Some servers make up a new id for every piece.
    const isAnonymous = piece.id === "" || (sameId.length === 0 && piece.name === "")
    const known = isAnonymous ? latest.get(piece.index) : sameId.find(([{ index }]) => index === piece.index)
    const draft: Draft = known ?? [piece]
    if (known) known.push(piece)
    else drafts.push(draft)
    latest.set(piece.index, draft)
  }
  return drafts
}

/** Given two calls that share an id or an index, says whether the second is really the rest of the first. */
const continues = (first: WholeCall, second: WholeCall, names: ReadonlySet<string>): Mended<boolean> => {
  if (first.name === "" || second.name === "") return Result.succeed(true)
  if (first.name !== second.name) {
    const areTwoTools = names.has(first.name) && names.has(second.name)
    const areOneName = names.has(first.name + second.name) && !isComplete(first.arguments)
    if (areTwoTools) return areOneName ? ambiguous("a tool's name") : Result.succeed(false)
    return Result.succeed(areOneName || (first.id === second.id && !isComplete(first.arguments)))
  }
  // Gemini gives every call the same index.
  if (first.id !== second.id) return Result.succeed(!isComplete(first.arguments))
  // Some servers give every call the same id.
  const texts = [first.arguments, second.arguments]
  return Result.succeed(!texts.every(isComplete) || agreed(texts) !== undefined)
}

/** `names` are the tools on offer. A call that was never named has an empty name. */
export const readCalls = (pieces: ReadonlyArray<CallPiece>, names: ReadonlySet<string>): Mended<Array<WholeCall>> =>
  Result.gen(function* () {
    const calls: Array<WholeCall> = []
    for (const draft of draftsOf(pieces)) {
      const call = yield* readCall(draft, names)
      const sameId = calls.findLast(({ id }) => id !== "" && id === call.id)
      const related = sameId ?? calls.findLast((other) => other.pieces[0].index === draft[0].index)
      if (related && (yield* continues(related, call, names))) {
        calls[calls.indexOf(related)] = yield* readCall([...related.pieces, ...draft], names)
      } else calls.push(call)
    }
    const hasStrayArguments = calls.some((call) => call.name === "" && call.arguments.trim() !== "")
    const lacksArguments = calls.some((call) => call.name !== "" && agreed([call.arguments]) === "{}")
    return hasStrayArguments && lacksArguments ? yield* ambiguous("a call's arguments") : calls
  })
