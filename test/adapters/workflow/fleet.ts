/** Runners in processes of their own. The benchmark uses them too. */
import { fork } from "node:child_process"
import { once } from "node:events"
import { setTimeout } from "node:timers/promises"
import { Effect } from "effect"
import { bundled } from "../../support/bundle.ts"

export interface Setup {
  readonly name: string
  readonly db: string
  readonly shop: string
  /** Whether agents stand still at their `stopAt`. */
  readonly stops?: boolean
  /** How often the engine looks for messages, in milliseconds. */
  readonly pollEvery?: number
}

export type WorkflowName = "Order" | "PlainOrder" | "Payout"

export type Command =
  /** Gives this runner's share, from 0 to 1. */
  | { readonly do: "count shards" }
  | { readonly do: "measure heap" }
  | {
      readonly do: "start"
      readonly workflow: WorkflowName
      readonly orderIds: ReadonlyArray<string>
      readonly inTransaction?: boolean
    }
  /** Gives the last receipt, or the code of the failure. */
  | { readonly do: "finish"; readonly workflow: WorkflowName; readonly orderId: string }
  | { readonly do: "chat"; readonly ticket: string; readonly stopAt?: number }

/** A point that an agent has reached: an event, or `ask n` for a request to the model with n results in it. */
export interface Note {
  readonly ticket: string
  readonly point: string
  readonly stops: boolean
}

interface Message {
  readonly id?: number
  readonly value?: unknown
  readonly error?: string
  readonly note?: Note
}

/** Starts loading at once. It touches no database before `join`, and is killed when the scope closes. */
export const spawnRunner = Effect.gen(function* () {
  const program = yield* Effect.promise(() => bundled(new URL("runner.ts", import.meta.url)))
  const execArgv = ["--no-warnings", "--expose-gc"]
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(program, { execArgv })),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  const exited = once(child, "exit")
  const hear = (word: string) =>
    new Promise<void>((resolve, reject) => {
      child.on("message", (message) => message === word && resolve())
      void exited.then(() => reject(new Error(`The runner ended before it had ${word}.`)))
    })
  const loaded = hear("loaded")
  loaded.catch(() => {})
  const notes: Array<Note> = []
  const asked: Array<(message: Message) => void> = []
  child.on("message", (message: Message) => (message.note ? notes.push(message.note) : asked[message.id!]?.(message)))

  return {
    notes,
    join: async (setup: Setup) => {
      await loaded
      child.send(setup)
      await hear("joined")
    },
    ask: <A = unknown>(command: Command) =>
      new Promise<A>((resolve, reject) => {
        const count = asked.push(({ value, error }) => (error ? reject(new Error(error)) : resolve(value as A)))
        child.send({ id: count - 1, command })
      }),
    /** Gives the exit code. */
    kill: async (signal: "SIGKILL" | "SIGTERM" = "SIGKILL"): Promise<unknown> => (child.kill(signal), (await exited)[0])
  }
})

export type Runner = Effect.Success<typeof spawnRunner>

/** Gives the first thing that `look` finds. The caller's own time limit is what fails a test. */
export const until = async <A>(look: () => A | Promise<A>, every = 50): Promise<Exclude<A, false | undefined>> => {
  for (let tries = 0; tries < 10_000; tries++) {
    const found = await look()
    if (found !== false && found !== undefined) return found as Exclude<A, false | undefined>
    await setTimeout(every)
  }
  throw new Error("It never came about.")
}

/** Joins the runners, and waits until each has shards and every shard has a runner. */
export const formCluster = async (runners: ReadonlyArray<Runner>, setup: Omit<Setup, "name">): Promise<void> => {
  for (const [at, runner] of runners.entries()) await runner.join({ ...setup, name: `runner-${at}` })
  await until(async () => {
    const shares = await Promise.all(runners.map((runner) => runner.ask<number>({ do: "count shards" })))
    return shares.every((share) => share > 0) && shares.reduce((sum, share) => sum + share) === 1
  })
}

export const numbered = (prefix: string, count: number): Array<string> =>
  Array.from({ length: count }, (_, n) => `${prefix}-${n}`)
