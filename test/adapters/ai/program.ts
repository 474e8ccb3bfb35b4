import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { Effect } from "effect"
import { bundled } from "../../support/bundle.ts"

const root = new URL("../../..", import.meta.url)

/** A program gets no variables but `env`, so it cannot find a real endpoint. */
const run = async (args: ReadonlyArray<string>, env: Record<string, string>, signal: AbortSignal) =>
  (await promisify(execFile)(process.execPath, args, { cwd: fileURLToPath(root), env, signal })).stdout

/** Runs a program from its source, as a user would, and gives what it printed. */
export const runProgram = (path: string) => Effect.promise((signal) => run(["--import=tsx", path], {}, signal))

/** The same for a program that is started several times, which is much quicker from a bundle. */
export const runBundled = (path: string, args: ReadonlyArray<string>, env: Record<string, string> = {}) =>
  Effect.promise(async (signal) => run([await bundled(new URL(path, root)), ...args], env, signal))
