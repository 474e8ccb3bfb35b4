import { NodeServices } from "@effect/platform-node"
import { ConfigProvider, Console, Effect, Stdio, Terminal } from "effect"
import { IdempotencyStore } from "effect-triage"
import { run } from "../../src/cli/run.ts"
import { storeAt } from "../fixtures/sqlClient.ts"

interface Surroundings {
  readonly env?: Record<string, string>
  /** What the person types. Without it, there is no terminal. */
  readonly answer?: Effect.Effect<string, Terminal.QuitError>
}

/** Runs the command line in this process. */
export const cli = async (args: ReadonlyArray<string>, { env = {}, answer }: Surroundings = {}) => {
  const out: Array<string> = []
  const err: Array<string> = []
  const output = { ...console, log: (text: string) => out.push(text), error: (text: string) => err.push(text) }
  const code = await run("1.2.3").pipe(
    Effect.provide(
      Stdio.layerTest({ args: Effect.succeed(args), stdinIsTerminal: Effect.succeed(answer !== undefined) })
    ),
    Effect.updateService(Terminal.Terminal, (terminal) => ({ ...terminal, readLine: answer ?? Effect.die("asked") })),
    Effect.provide(NodeServices.layer),
    Effect.provideService(Console.Console, output),
    Effect.provideService(ConfigProvider.ConfigProvider, ConfigProvider.fromEnv({ env })),
    Effect.runPromise
  )
  return { code, out: out.join("\n"), err: err.join("\n") }
}

export const inStore = <A, E>(db: string, use: (store: IdempotencyStore.Service) => Effect.Effect<A, E>): Promise<A> =>
  Effect.runPromise(Effect.provide(IdempotencyStore.IdempotencyStore.use(use), storeAt(db)))

export const seed = async (db: string, ...records: ReadonlyArray<IdempotencyStore.WriteRecord>): Promise<string> => {
  await inStore(db, (store) => Effect.forEach(records, store.insert))
  return db
}
