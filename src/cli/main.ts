#!/usr/bin/env node
/** The `effect-triage` command, for the person who settles writes in doubt. */
import { createRequire } from "node:module"
import * as NodeChildProcessSpawner from "@effect/platform-node-shared/NodeChildProcessSpawner"
import * as NodeFileSystem from "@effect/platform-node-shared/NodeFileSystem"
import * as NodePath from "@effect/platform-node-shared/NodePath"
import * as NodeRuntime from "@effect/platform-node-shared/NodeRuntime"
import * as NodeStdio from "@effect/platform-node-shared/NodeStdio"
import * as NodeTerminal from "@effect/platform-node-shared/NodeTerminal"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { EXIT } from "./problems.ts"
import { run } from "./run.ts"

const { version }: { version: string } = createRequire(import.meta.url)("../../package.json")

const platform = Layer.provideMerge(
  NodeChildProcessSpawner.layer,
  Layer.mergeAll(NodeFileSystem.layer, NodePath.layer, NodeStdio.layer, NodeTerminal.layer)
)

// The console ignores errors, so an answer lost to a full disk would pass for success. A reader may stop early, though.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return
  console.error(`effect-triage: The command ran, but its answer could not be written: ${error.message}`)
  process.exitCode = EXIT.failed
})

// Node 22 warns that its SQLite is experimental. The user cannot act on that, and a failure must be one line on stderr.
const warningListeners = process.listeners("warning")
process.removeAllListeners("warning").on("warning", (warning) => {
  if (warning.name === "ExperimentalWarning" && warning.message.startsWith("SQLite ")) return
  for (const listener of warningListeners) listener(warning)
})

run(version).pipe(
  Effect.map((code) => void (process.exitCode ||= code)),
  Effect.provide(platform),
  NodeRuntime.runMain
)
