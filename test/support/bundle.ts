/** A program takes seconds to load from its sources, and a suite may start it many times. So it is bundled first. */
import { mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import type { Plugin } from "esbuild"
import { build } from "esbuild"

const bundles = new Map<string, Promise<string>>()
const folders: Array<string> = []

const removeAll = (): void => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true })
  bundles.clear()
}

// Benchmarks use this file too, and run outside vitest.
if (process.env["VITEST"]) (await import("vitest")).afterAll(removeAll)
else process.once("exit", removeAll)

/** As `bundled`, but it builds the program anew each time, with these plugins. */
export const bundle = async (source: URL, plugins: Array<Plugin> = []): Promise<string> => {
  const folder = mkdtempSync(join(tmpdir(), "effect-triage-bundle-"))
  folders.push(folder)
  symlinkSync(realpathSync(new URL("../../node_modules", import.meta.url)), join(folder, "node_modules"))
  await build({
    entryPoints: { program: fileURLToPath(source) },
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    plugins,
    // The SQLite driver must stay a separate file, which is loaded after its stand-in has been registered.
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["vitest"],
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url)'
    }
  })
  return join(folder, "program.mjs")
}

/** The path of a program that Node runs with no loader. It is built once for each test file, and removed after it. */
export const bundled = (source: URL): Promise<string> => {
  const path = bundles.get(source.href) ?? bundle(source)
  bundles.set(source.href, path)
  return path
}
