/**
 * A support desk in one process: a chat that refunds, an approval, a durable cancellation and the dashboard.
 *
 * It listens on loopback, on PORT or a free port. Its data is in a temporary SQLite file. Set DESK_DB to a path to keep
 * the data, and you can kill the process at any moment and start it again.
 */
import { createServer } from "node:http"
import { NodeCrypto, NodeHttpServer, NodeRuntime, NodeServices } from "@effect/platform-node"
import { Config, Console, Effect, FileSystem, Layer } from "effect"
import { ClusterWorkflowEngine, SingleRunner } from "effect/cluster"
import { HttpRouter, HttpServer } from "effect/http"
import { KeyValueStore } from "effect/persistence"
import { Breaker } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { SqliteClient } from "../support/sqlite.ts"
import { BackOffice } from "./backOffice.ts"
import { cancellation } from "./cancellation.ts"
import { chat } from "./chat.ts"
import { followUps } from "./followUps.ts"
import { model } from "./model.ts"
import { signInPath, staff } from "./staff.ts"

const database = Effect.gen(function* () {
  const folder = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped({ prefix: "support-desk-" })
  return SqliteClient.layer({ filename: yield* Config.withDefault(Config.String("DESK_DB"), `${folder}/desk.db`) })
}).pipe(Layer.unwrap, Layer.provide(NodeServices.layer))

const engine = ClusterWorkflowEngine.layer.pipe(
  // A runner that stops waits this long for its workflows, parked ones included.
  Layer.provide(SingleRunner.layer({ runnerStorage: "memory", shardingConfig: { entityTerminationTimeout: 1000 } })),
  Layer.provide(NodeCrypto.layerDigest)
)

const server = NodeHttpServer.layerConfig(createServer, {
  host: Config.succeed("127.0.0.1"),
  port: Config.withDefault(Config.Int("PORT"), 0)
})

const tour = HttpServer.addressFormattedWith((url) =>
  Console.log(`The support desk is running. Its dashboard: ${url}${signInPath}

A refund. Ask twice, and it is paid once:
  curl ${url}/chat/1 -d 'Refund $40 of A-17'
One that needs approval. Grant it in the dashboard, and it is paid and the customer is told:
  curl ${url}/chat/2 -d 'Refund $400 of A-18'
  curl ${url}/chat/2/messages
The customer can stop it at any time before it is sent:
  curl -X POST ${url}/chat/2/stop
A cancellation whose refund is in doubt. Mark that applied in the dashboard, and it goes on:
  curl -X POST ${url}/orders/L-19/cancel
  curl ${url}/orders/L-19
One whose refund is refused, so that its first step is undone:
  curl -X POST ${url}/orders/R-20/cancel
  curl ${url}/orders/R-20`)
)

const desk = HttpRouter.serve(Layer.mergeAll(chat, followUps, cancellation, staff), {
  disableLogger: true,
  disableListenLog: true
})

Layer.effectDiscard(tour).pipe(
  Layer.provide(desk),
  Layer.provide([server, engine]),
  Layer.provide([model, BackOffice.layer, KeyValueStore.layerSql(), Breaker.layer()]),
  Layer.provide([SqlStore.layer(), SqlStore.layerApprovals()]),
  Layer.provide(database),
  Layer.launch,
  NodeRuntime.runMain
)
