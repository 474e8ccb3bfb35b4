/**
 * Run in a project that has the package installed. For each entry point alone, it passes every export on from a file
 * that does not import the package, and compiles that with `declaration`: each type in the API must have a public name.
 */
import { spawnSync } from "node:child_process"
import { writeFileSync } from "node:fs"

for (const entry of process.argv.slice(2)) {
  const exported: Record<string, unknown> = await import(entry)
  const paths = Object.entries(exported).flatMap(([name, value]) =>
    Object.prototype.toString.call(value) === "[object Module]"
      ? Object.keys(Object(value)).map((member) => `${name}.${member}`)
      : [name]
  )
  writeFileSync("inner.ts", `import * as entry from "${entry}"\nexport const all = () => entry\n`)
  const uses = paths.map((path, n) => `export const use${n} = () => all().${path}`)
  writeFileSync("outer.ts", ['import { all } from "./inner.js"', ...uses].join("\n"))
  const flags = "--declaration --emitDeclarationOnly --outDir out --strict --module nodenext --skipLibCheck".split(" ")
  if (spawnSync("node_modules/.bin/tsc", [...flags, "outer.ts"], { stdio: "inherit" }).status !== 0) {
    console.error(`A user's declarations cannot name every type of ${entry}.`)
    process.exitCode = 1
  }
}
