/** The earlier releases, each built from its commit. */
import { execFileSync } from "node:child_process"
import { mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import * as Core from "effect-triage"
import * as Sql from "effect-triage/sql"
import { build } from "esbuild"
import { afterAll } from "vitest"

/** Today's types describe a release well enough, since its programs still compile. The first has no `Approvals`. */
export type Release = Omit<typeof Core, "Writes"> & typeof Sql

const buildRelease = async (commit: string): Promise<Release> => {
  const project = fileURLToPath(new URL("../..", import.meta.url))
  const folder = mkdtempSync(join(tmpdir(), "effect-triage-release-"))
  afterAll(() => rmSync(folder, { recursive: true, force: true }))
  execFileSync("git", ["-C", project, "archive", "-o", join(folder, "source.tar"), commit, "src"])
  execFileSync("tar", ["-xf", "source.tar"], { cwd: folder })
  symlinkSync(realpathSync(join(project, "node_modules")), join(folder, "node_modules"))
  const outfile = join(folder, "release.mjs")
  const contents = 'export * from "./src/index.ts"; export * from "./src/adapters/sql/index.ts"'
  await build({ stdin: { contents, resolveDir: folder }, outfile, bundle: true, format: "esm", packages: "external" })
  return import(outfile)
}

export const first: Release = await buildRelease("da93ad9")
export const second: Release = await buildRelease("07e8429")
export const current: Release = { ...Core, ...Sql }

export const earlierReleases = [
  { name: "The first release", earlier: first },
  { name: "The second release", earlier: second }
] as const
