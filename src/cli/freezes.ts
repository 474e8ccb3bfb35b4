/** The commands that stop new writes, and let them go on again. */
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { Stdio } from "effect/Stdio"
import type { Freeze, FreezeTarget } from "../operations/freezes.ts"
import * as Freezes from "../operations/freezes.ts"
import * as Writes from "../operations/Writes.ts"
import { escapeControls } from "../redaction/text.ts"
import { confirm, signatureFlags, signerOf } from "./deciding.ts"
import { columns, shorten, time } from "./layout.ts"
import { problem } from "./problems.ts"
import { textFlag, toggle, warn, withStore } from "./root.ts"

const targetFlags = {
  scope: textFlag("scope", "SCOPE", "Only this scope, such as a tenant").pipe(Flag.withDefault(undefined)),
  tool: textFlag("tool", "NAME", "Only this tool").pipe(
    Flag.filter(
      (name) => name.trim() !== "",
      () => "the name of a tool"
    ),
    Flag.withDefault(undefined)
  )
}

const describeTarget = ({ scope, tool }: FreezeTarget): string => {
  const ofTool = tool === undefined ? "" : ` of ${tool}`
  const inScope = scope === undefined ? "" : scope === "" ? " that have no scope" : ` in the scope ${scope}`
  return `all writes${ofTool}${inScope}`
}

/** These commands are for emergencies and can be reversed, so a script that has no terminal is not turned away. */
const confirmOnTerminal = Effect.fnUntraced(function* (question: string, yes: boolean) {
  if (!yes && (yield* Stdio.use((stdio) => stdio.stdinIsTerminal))) yield* confirm(question)
})

const NOTHING_MATCHES =
  "The freeze is in force, but the store has no write with that scope or tool. Check the spelling. To stop a sequence, freeze the tools of its steps."

/** A misspelt name stops nothing, while the person believes that it has. The search must not hold up the answer. */
const warnIfNothingMatches = ({ scope, tool }: FreezeTarget) =>
  scope === undefined && tool === undefined
    ? Effect.void
    : Writes.list({ scope, tool, limit: 1 }).pipe(
        Effect.timeout("2 seconds"),
        Effect.flatMap((found) => (found.length === 0 ? warn(NOTHING_MATCHES) : Effect.void)),
        Effect.ignore
      )

const listFreezes = (freezes: ReadonlyArray<Freeze>, lifted: boolean): Array<string> =>
  columns([
    ["FROZEN", "SCOPE", "TOOL", "BY", ...(lifted ? ["LIFTED", "LIFTED BY"] : []), "NOTE"],
    ...freezes.map((freeze) => [
      time(freeze.frozenAt),
      // Scopes and tools are shown whole, since unfreeze needs them exactly.
      freeze.scope === undefined ? "(all)" : freeze.scope || '""',
      freeze.tool ?? "(all)",
      shorten(freeze.by),
      ...(freeze.lifted ? [time(freeze.lifted.at), shorten(freeze.lifted.by)] : []),
      freeze.note ?? "-"
    ])
  ])

export const freeze = Command.make("freeze", { ...targetFlags, ...signatureFlags }, (input) =>
  withStore(
    Effect.fnUntraced(function* () {
      const { scope, tool, note, yes } = input
      const by = yield* signerOf(input)
      yield* confirmOnTerminal(`Freeze ${describeTarget(input)}, by ${by}?`, yes)
      const standing = yield* Freezes.freeze({ scope, tool }, { by, note })
      yield* warnIfNothingMatches(input)
      const lines = [
        `Frozen: ${describeTarget(input)}, by ${standing.by}, since ${time(standing.frozenAt)}.`,
        "Every process stops sending them within 2 seconds. A send that has begun is finished."
      ]
      return { json: standing, lines: lines.map(escapeControls) }
    })
  )
).pipe(
  Command.withShortDescription("Stop new writes, in every process"),
  Command.withDescription(
    "Stop new writes, in every process on the store. Reads, replays, status checks and decisions go on.\n\n" +
      "  Warning: a process that runs a release before 0.3.0 does not heed a freeze."
  )
)

export const unfreeze = Command.make("unfreeze", { ...targetFlags, ...signatureFlags }, (input) =>
  withStore(
    Effect.fnUntraced(function* () {
      const { scope, tool, note, yes } = input
      const by = yield* signerOf(input)
      yield* confirmOnTerminal(`Unfreeze ${describeTarget(input)}, by ${by}?`, yes)
      const lifted = yield* Freezes.unfreeze({ scope, tool }, { by, note })
      if (lifted === undefined) {
        const advice = "Give the same --scope and --tool as the freeze has. To see them, run: effect-triage freezes"
        const message = `No freeze has exactly this target (${describeTarget(input)}), so nothing was changed. ${advice}`
        return yield* problem("notResolved", message)
      }
      const others = yield* Freezes.freezes()
      const rest = others.length === 0 ? [] : ["", "These freezes are still in force:", ...listFreezes(others, false)]
      return {
        json: lifted,
        lines: [escapeControls(`Lifted the freeze of ${describeTarget(input)}, by ${by}.`), ...rest]
      }
    })
  )
).pipe(Command.withDescription("Lift the freeze that has exactly this scope and tool"))

export const freezes = Command.make(
  "freezes",
  { lifted: toggle("lifted", "List the last 100 that were lifted instead") },
  ({ lifted }) =>
    withStore(() =>
      Effect.map(Freezes.freezes({ lifted }), (found) => {
        const none = lifted ? "No freeze has been lifted." : "No writes are frozen."
        return { json: { freezes: found }, lines: found.length === 0 ? [none] : listFreezes(found, lifted) }
      })
    )
).pipe(Command.withDescription("List the freezes in force"))
