/** The cluster engine and the stores on one SQLite file, inside the test's own process. */
import * as NodeCrypto from "@effect/platform-node/NodeCrypto"
import { Effect, Layer, Logger } from "effect"
import type { ShardingConfig } from "effect/cluster"
import { ClusterWorkflowEngine, SingleRunner } from "effect/cluster"
import { SqlClient } from "effect/sql"
import { Breaker } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { clientAt } from "../../fixtures/sqlClient.ts"

export const runnerAt = (path: string, config: Partial<ShardingConfig.ShardingConfig["Service"]> = {}) => {
  const shardingConfig = { shardsPerGroup: 4, entityMessagePollInterval: 100, entityTerminationTimeout: 0, ...config }
  return Layer.mergeAll(
    Layer.provide(ClusterWorkflowEngine.layer, SingleRunner.layer({ shardingConfig, runnerStorage: "memory" })),
    SqlStore.layer(),
    // A frozen fixture's requests must not expire.
    SqlStore.layerApprovals({ expiresAfter: "5000 weeks" }),
    Breaker.layer({ threshold: 1000 })
  ).pipe(
    Layer.provide(NodeCrypto.layerDigest),
    Layer.provideMerge(clientAt(path)),
    Layer.provideMerge(Logger.layer([]))
  )
}

/** Copies the database as it stands. A runner that starts on the copy finds what a kill would have left. */
export const copyDatabaseTo = (path: string) => SqlClient.SqlClient.use((sql) => sql`VACUUM INTO ${path}`)

/** Waits until `look` gives true. The test's own time limit is what fails it. */
export const eventually = <E = never, R = never>(look: Effect.Effect<boolean, E, R> | (() => boolean)) =>
  Effect.repeat(Effect.delay(typeof look === "function" ? Effect.sync(look) : look, 20), { until: (isSo) => isSo })
