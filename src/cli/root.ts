/** The flags that every command takes, and what each does with them. */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Config from "effect/Config"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import type { Database } from "../adapters/sql/database.ts"
import { DEFAULT_TABLE, isTableName, TABLE_NAME_RULE } from "../adapters/sql/database.ts"
import { makeSqlStore } from "../adapters/sql/operations.ts"
import type { Classified } from "../errors/colours.ts"
import { escapeControls } from "../redaction/text.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { open } from "./open.ts"
import type { Problem } from "./problems.ts"

export const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withoutNegation, Flag.withDescription(description), Flag.withDefault(false))

export const textFlag = (name: string, metavar: string, description: string): Flag.Flag<string> =>
  Flag.String(name).pipe(Flag.withMetavar(metavar), Flag.withDescription(description))

export const isWriteId = (id: string): boolean => /^[0-9a-f]{32}$/.test(id)

export const isApprovalId = (id: string): boolean => /^[0-9a-f]{32}-[0-9a-f]{1,32}$/.test(id)

export const writeIdArgument: Argument.Argument<string> = Argument.String("ID").pipe(
  Argument.withDescription("The write's ID, from pending or from the error's writeId"),
  Argument.map((id) => id.trim().toLowerCase()),
  Argument.filter(
    isWriteId,
    () => "to be a write's ID as pending lists it (32 hexadecimal digits), and not its key or idempotency key"
  )
)

export const revealFlag: Flag.Flag<boolean> = toggle(
  "reveal",
  "Show an open request's parameters unmasked, even those that look like credentials"
)

interface Shared {
  readonly db: string
  readonly table: string
  readonly json: boolean
}

export const root: Command.Command<"effect-triage", Shared, Shared> = Command.make("effect-triage").pipe(
  Command.withSharedFlags({
    db: textFlag("db", "PATH|URL", "A SQLite file or a postgres:// URL. DATABASE_URL by default").pipe(
      Flag.withFallbackConfig(Config.String("DATABASE_URL")),
      Flag.withDefault("")
    ),
    table: textFlag("table", "NAME", `The store's table. ${DEFAULT_TABLE} by default`).pipe(
      Flag.filter(isTableName, () => TABLE_NAME_RULE),
      Flag.withDefault(DEFAULT_TABLE)
    ),
    json: toggle("json", "Print one JSON value, for scripts")
  }),
  Command.withDescription(
    "List an agent's writes, settle those in doubt, approve those that wait, and freeze new ones.\n\n" +
      "  Exit codes: 0 done, 1 the database or output failed, 2 bad arguments, 3 not found, 4 nothing was changed."
  )
)

/** A command's answer, in both forms. The lines are escaped already. */
export interface Output {
  readonly json: unknown
  readonly lines: ReadonlyArray<string>
}

export const print = (output: Output): Effect.Effect<void, never, Command.CommandContext<"effect-triage">> =>
  Effect.gen(function* () {
    // JSON leaves some control characters as they are. Escaped, they parse to the same text.
    yield* Console.log((yield* root).json ? escapeControls(JSON.stringify(output.json)) : output.lines.join("\n"))
  })

/** For what a command had to leave out, though it did its work. */
export const warn = (message: string): Effect.Effect<void> => Console.error(`effect-triage: ${escapeControls(message)}`)

/** Runs a command on the store that the flags name, and prints its answer. */
export const withStore = <R>(
  answer: (database: Database) => Effect.Effect<Output, Problem | Classified, R>
): Effect.Effect<void, Problem | Classified, Exclude<R, IdempotencyStore> | Command.CommandContext<"effect-triage">> =>
  Effect.gen(function* () {
    const { db, table } = yield* root
    const output = yield* open(db, table, (database) =>
      Effect.provideService(answer(database), IdempotencyStore, makeSqlStore(database))
    )
    yield* print(output)
  })
