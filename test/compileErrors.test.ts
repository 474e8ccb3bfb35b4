import { spawnSync } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"

const mistakes = `import { Effect, Schema } from "effect"
import { Breaker, Tool } from "effect-triage"
const basics = { name: "a", description: "", parameters: Schema.Void, success: Schema.Number } as const
const scoped = Tool.read({ ...basics, scoped: true, run: () => Effect.succeed(1) })
void Effect.runPromise(Effect.provide(scoped.call(), Breaker.layer()))
Tool.read({ ...basics, run: () => Effect.tryPromise(async () => 1) })
Tool.write({ ...basics, key: () => "a", run: () => Effect.fail("down") })
Tool.idempotent({ ...basics, run: () => Effect.succeed(1), check: () => Effect.fail(new Error("down")) })
`

it("the compiler's message says what to do about a missing scope and about an error with no colour", () => {
  // The folder is inside the project, so that the imports resolve.
  const folder = mkdtempSync(".ci/snippets-")
  writeFileSync(join(folder, "mistakes.ts"), mistakes)
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include: ["."] }))
  const { stdout } = spawnSync("npx", ["tsc", "-p", folder], { encoding: "utf8" })
  rmSync(folder, { recursive: true })

  const classify = expect.stringContaining("UseClassifyToMakeEachErrorTransientOrPermanent")
  const firstLines = stdout.split("\n").filter((line) => line.includes("error TS"))
  expect(firstLines).toEqual([expect.stringContaining("NeedsToolWithScope"), classify, classify, classify])
})
