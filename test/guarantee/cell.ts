/** One cell of the table: a rule, for one kind of write, through one entry point, in a world of its own. */
import { copyFileSync } from "node:fs"
import { Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql"
import { WorkflowEngine } from "effect/workflow"
import { Approvals, Breaker, IdempotencyStore, Toolbox } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { expect } from "vitest"
import { clientAt } from "../fixtures/sqlClient.ts"
import { makeBank } from "./bank.ts"
import type { Answer, App, Call, Entry, Services } from "./entries/entry.ts"
import { engineAcrossDeploys } from "./entries/workflows.ts"
import type { Gates, Kind, Write } from "./kinds.ts"
import { testTime } from "./time.ts"
import type { Trait } from "./traits.ts"

export interface Rule {
  readonly name: string
  /** A kind or an entry point that lacks one of these has no cell. Its `lacks` says why. */
  readonly needs?: ReadonlyArray<Trait>
  /** The bank refuses a request of the cell's kind of write. */
  readonly refuses?: boolean
  /** The rule replaces the tools while a call waits, so workflows must be replayed. */
  readonly deploys?: boolean
  readonly check: (cell: Cell) => Generator<Effect.Effect<unknown, unknown, Services>, void, never>
}

const noTools = Toolbox.make()

const makeCell = (kind: Kind, entry: Entry) => {
  const bank = makeBank()
  const app: App = { toolbox: noTools }
  const ask = (...calls: Array<Call>) => Effect.suspend(() => entry.ask(app, calls))
  return {
    kind,
    entry,
    bank,
    /** Defines a write of the cell's kind. */
    write: (name: string, gates: Gates = {}) => kind.make(bank, name, gates),
    deploy: (...tools: Array<Write>) => void (app.toolbox = Toolbox.make(...tools)),
    ask,
    /** Goes on as the entry point's users do: by a resume if it has one, and otherwise by asking again. */
    goOn: (answer: Answer, ...calls: Array<Call>) => answer.resume ?? ask(...calls),
    /** Checks what the caller heard. Where others hear one of these codes, a workflow may park instead. */
    expectHeard: ({ heard }: Answer, ...codes: Array<string>) =>
      expect(heard).toEqual(codes.some((code) => entry.parks?.includes(code)) ? ["parked"] : codes),
    expectLedger: (...changes: Array<string>) => Effect.map(bank.ledger, (ledger) => expect(ledger).toEqual(changes))
  }
}

export type Cell = ReturnType<typeof makeCell>

const inMemory = Layer.merge(IdempotencyStore.layerMemory, Approvals.layerMemory)

const sqlStores = (path: string) =>
  Layer.provideMerge(Layer.merge(SqlStore.layer(), SqlStore.layerApprovals()), clientAt(path))

/** Makes the tables once. Each cell that needs a database then starts from a copy of this file. */
export const makeTemplate = (path: string) =>
  Effect.provide(
    SqlClient.SqlClient.use((sql) => sql`CREATE TABLE ledger (number INTEGER)`),
    sqlStores(path)
  )

export interface Files {
  readonly template: () => string
  readonly nextPath: () => string
}

const onSqlite = ({ template, nextPath }: Files) => {
  const path = nextPath()
  copyFileSync(template(), path)
  // No cell outlives its process, so none needs to wait for the disk.
  const withoutSyncing = SqlClient.SqlClient.use((sql) => sql`PRAGMA synchronous = OFF`)
  return Layer.provideMerge(Layer.effectDiscard(withoutSyncing), sqlStores(path))
}

export const runCell = (rule: Rule, kind: Kind, entry: Entry, files: Files) =>
  Effect.gen(() => rule.check(makeCell(kind, entry))).pipe(
    Effect.scoped,
    Effect.provide(
      Layer.mergeAll(
        kind.needsDatabase ? onSqlite(files) : inMemory,
        rule.deploys ? engineAcrossDeploys : WorkflowEngine.layerMemory,
        Breaker.layer({ threshold: 1000 }),
        Logger.layer([])
      ).pipe(Layer.provideMerge(testTime))
    ),
    Effect.runPromise
  )
