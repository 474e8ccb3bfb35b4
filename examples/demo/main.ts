/** `npm start`: a refund agent's tools against two failing HTTP services, with their records in a SQLite file. */
import { join } from "node:path"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Array, Effect, FileSystem, Layer } from "effect"
import { Breaker } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { FetchHttpClient } from "effect/http"
import { SqliteClient } from "../support/sqlite.ts"
import { plainRetryLedger, printLedgers } from "./comparison.ts"
import { playRunaway } from "./runaway.ts"
import { COOLDOWN, playScenes } from "./scenes.ts"

const database = Layer.unwrap(
  Effect.gen(function* () {
    const folder = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped({ prefix: "effect-triage-" })
    return SqliteClient.layer({ filename: join(folder, "writes.db") })
  })
).pipe(Layer.provide(NodeFileSystem.layer))

const services = Layer.mergeAll(
  Breaker.layer({ cooldown: COOLDOWN }),
  Layer.provide(SqlStore.layer(), database),
  FetchHttpClient.layer
)

const demo = Effect.gen(function* () {
  console.log("A weather service and a bank run on loopback. Write records go to a temporary SQLite file.")
  const { ledger, asked } = yield* playScenes
  const owed = Array.dedupeWith(asked, (a, b) => a.orderId === b.orderId)
  printLedgers(owed, ledger, yield* plainRetryLedger(owed))
  yield* playRunaway
})

await Effect.runPromise(demo.pipe(Effect.scoped, Effect.provide(services)))
