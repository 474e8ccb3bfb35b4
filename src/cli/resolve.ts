import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Confirmations from "../operations/Confirmations.ts"
import { statusText } from "../operations/views/wording.ts"
import { escapeControls } from "../redaction/text.ts"
import * as Verdict from "../writes/Verdict.ts"
import { confirm, explain, ifVersionFlag, present, signatureFlags, signerOf, versionShown } from "./deciding.ts"
import { problem } from "./problems.ts"
import { textFlag, toggle, withStore, writeIdArgument } from "./root.ts"
import { requireWrite } from "./view.ts"

/** A long ID that is pasted as a number has lost its last digits by the time it is parsed. */
const isExact = (json: unknown): boolean =>
  Predicate.isObjectOrArray(json)
    ? Object.values(json).every(isExact)
    : typeof json !== "number" || Math.abs(json) <= Number.MAX_SAFE_INTEGER

const config = {
  id: writeIdArgument,
  applied: toggle("applied", "It happened. It will not be sent again"),
  result: textFlag(
    "result",
    "JSON",
    "With --applied: what later calls get, as the tool's success schema encodes it"
  ).pipe(
    Flag.filterMap(
      Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Json)),
      () => `JSON, such as '{"id":"R-1"}'`
    ),
    Flag.filter(isExact, () => "quotes around a number of 2^53 or more, which would be rounded"),
    Flag.optional
  ),
  notApplied: toggle("not-applied", "It did not happen, and cannot still. The next call sends it again"),
  newKey: toggle(
    "new-key",
    "With --not-applied: send it under a new idempotency key, if the old one's refusal is stored"
  ),
  ...signatureFlags,
  ifVersion: ifVersionFlag
}

type Input = Command.Command.Config.Infer<typeof config>

const mistakeIn = ({ applied, notApplied, result, newKey }: Input): string | undefined => {
  if (applied === notApplied) return "Give one of --applied and --not-applied."
  if (notApplied && Option.isSome(result)) return "--result goes only with --applied."
  return applied && newKey ? "--new-key goes only with --not-applied." : undefined
}

const consequenceOf = ({ applied, result, newKey }: Input): string => {
  if (!applied) return `The next call sends it again, under ${newKey ? "a new" : "the same"} idempotency key.`
  return Option.match(result, {
    onSome: (json) => `Later calls send nothing, and get ${JSON.stringify(json)} if it fits the tool's success schema.`,
    onNone: () => "Later calls send nothing. With no --result, they get key_conflict if the tool returns a value."
  })
}

const whyNotInDoubt = {
  sending: "being sent. Wait for that to end",
  applied: "already settled as applied",
  "not-applied": "already settled as not applied",
  unconfirmed: "safe to repeat, so it needs no decision",
  "not-sent": "not in doubt. To decide a request for approval, use approve or deny"
}

const settle = Effect.fnUntraced(function* (input: Input) {
  const { id, applied, result, note, ifVersion, yes } = input
  const by = yield* signerOf(input)
  const shown = yield* requireWrite(id)
  yield* present(shown, input)
  if (shown.status !== "in-doubt") {
    return yield* problem("notResolved", `This write is ${whyNotInDoubt[shown.status]}. Nothing was changed.`)
  }
  const write = yield* versionShown(shown, ifVersion)

  const newKey = input.newKey || (!applied && shown.needsNewKey)
  const consequence = consequenceOf({ ...input, newKey })
  const status = applied ? "applied" : "not-applied"
  const decision = `as ${statusText[status]}, by ${by}`
  if (!yes) yield* confirm(`${consequence} Resolve it ${decision}?`)
  const verdict = applied ? Verdict.applied(Option.getOrUndefined(result)) : Verdict.notApplied
  yield* Effect.mapError(Confirmations.resolve(write, verdict, { by, note, newKey }), explain)
  return {
    json: { writeId: id, status, by, newKey },
    lines: [escapeControls(`Resolved ${id} ${decision}. ${consequence}`)]
  }
})

export const resolve = Command.make("resolve", config, (input) => {
  const mistake = mistakeIn(input)
  return mistake === undefined ? withStore(() => settle(input)) : Effect.fail(problem("usage", mistake))
}).pipe(Command.withDescription("Settle a write in doubt, once you have checked with the other side"))
