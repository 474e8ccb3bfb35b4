import * as Cause from "effect/Cause"
import * as CliConfig from "effect/cli/CliConfig"
import * as CliOutput from "effect/cli/CliOutput"
import * as Command from "effect/cli/Command"
import * as GlobalFlag from "effect/cli/GlobalFlag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { escapeControls } from "../redaction/text.ts"
import { approvals, approve, deny, withdraw } from "./approvals.ts"
import { dashboard } from "./dashboard.ts"
import { freeze, freezes, unfreeze } from "./freezes.ts"
import { migrate } from "./migrate.ts"
import { EXIT, toProblem } from "./problems.ts"
import { prune } from "./prune.ts"
import { reopen } from "./reopen.ts"
import { pending, show, stats } from "./reports.ts"
import { resolve } from "./resolve.ts"
import { root } from "./root.ts"
import { writes } from "./writes.ts"

const command = Command.withSubcommands(root, [
  dashboard,
  writes,
  pending,
  show,
  resolve,
  reopen,
  approvals,
  approve,
  deny,
  withdraw,
  freeze,
  unfreeze,
  freezes,
  stats,
  prune,
  migrate
])

// The stock presenter answers a mistake with help on stdout, and repeats the arguments, which may hold a password.
const presenter: CliOutput.Presenter = {
  present: (event) => (event._tag === "InvalidInvocation" ? Effect.void : CliOutput.defaultPresenter.present(event))
}

/** Runs the command that the arguments name, and gives its exit code. */
export const run = (version: string): Effect.Effect<number, never, Command.Environment> =>
  Command.run(command, { version }).pipe(
    Effect.provideService(CliOutput.Presenter, presenter),
    Effect.provideService(CliConfig.CliConfig, { builtIns: [GlobalFlag.Help, GlobalFlag.Version] }),
    Effect.as(EXIT.done),
    Effect.catchCause((cause) => {
      const { exitCode, message } = toProblem(Cause.squash(cause))
      return Effect.as(Console.error(`effect-triage: ${escapeControls(message)}`), exitCode)
    })
  )
