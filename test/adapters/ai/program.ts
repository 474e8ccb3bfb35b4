import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { Effect } from "effect"

const root = fileURLToPath(new URL("../../..", import.meta.url))

/** Runs a program and gives what it printed. It gets no variables but `env`, so it cannot find a real endpoint. */
export const runProgram = (path: string, args: ReadonlyArray<string> = [], env: Record<string, string> = {}) =>
  Effect.promise(async (signal) => {
    const options = { cwd: root, env, signal }
    return (await promisify(execFile)(process.execPath, ["--import=tsx", path, ...args], options)).stdout
  })
