/**
 * Checks the code and the links of the README and the docs. A `ts` block is either a module that compiles on its own, or
 * is marked `<!-- from FILE -->` and is an excerpt of that file, which is compiled with the project.
 */
import { spawnSync } from "node:child_process"
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"

const pages = ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)].filter((page) => page.endsWith(".md"))
const problems: Array<string> = []
const unindented = (code: string) => code.replace(/^ +/gm, "")

const withoutCode = (markdown: string) => markdown.replace(/^ *```[^]*?^ *```/gm, "")

/** The anchors that GitHub gives to a page's headings. A repeated one gets -1, then -2, and so on. */
const anchorsOf = (page: string): Set<string> => {
  const anchors = new Set<string>()
  for (const [, heading = ""] of withoutCode(readFileSync(page, "utf8")).matchAll(/^#{1,6} +(.+)$/gm)) {
    const words = heading.replace(/\]\([^)]*\)/g, "").replace(/[^\p{L}\p{N}_ -]/gu, "")
    const plain = words.toLowerCase().replaceAll(" ", "-")
    let anchor = plain
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${plain}-${repeat}`
    anchors.add(anchor)
  }
  return anchors
}

// Inside the project, so that imports resolve.
const folder = mkdtempSync(".ci/snippets-")
let blocks = 0

for (const page of pages) {
  const text = readFileSync(page, "utf8")
  for (const match of text.matchAll(/^(?:<!-- from (\S+) -->\n+)?```(?:ts|typescript)\n([^]*?)^```/gm)) {
    const [, source, code = ""] = match
    const line = text.slice(0, match.index).split("\n").length
    blocks++
    if (source === undefined) writeFileSync(join(folder, `${basename(page)}-${line}.ts`), `${code}\nexport {}\n`)
    else if (!unindented(readFileSync(source, "utf8")).includes(unindented(code))) {
      problems.push(`${page}:${line}: this is not an excerpt of ${source}`)
    }
  }
  for (const [, link = ""] of withoutCode(text).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)) {
    const [path, anchor] = link.split("#")
    const target = path ? join(dirname(page), path) : page
    if (!existsSync(target)) problems.push(`${page}: the link to ${link} leads nowhere`)
    else if (anchor !== undefined && target.endsWith(".md") && !anchorsOf(target).has(anchor)) {
      problems.push(`${page}: the link to ${link} names no heading of ${target}`)
    }
  }
}

// The examples in doc comments, which users see on hover.
const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"))
for (const file of sources) {
  const text = readFileSync(join("src", file), "utf8")
  for (const match of text.matchAll(/^ *\* ```ts\n([^]*?)^ *\* ```/gm)) {
    const line = text.slice(0, match.index).split("\n").length
    const code = (match[1] ?? "").replace(/^ *\* ?/gm, "")
    blocks++
    writeFileSync(join(folder, `${file.replaceAll("/", "-")}-${line}.ts`), `${code}\nexport {}\n`)
  }
}

const config = { extends: "../../tsconfig.json", compilerOptions: { noUnusedLocals: false }, include: ["."] }
writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config))
if (spawnSync("npx", ["tsc", "-p", folder], { stdio: "inherit" }).status !== 0)
  problems.push("Some code does not compile.")
rmSync(folder, { recursive: true })

console.log(problems.length > 0 ? problems.join("\n") : `${blocks} blocks of code in ${pages.length} pages are sound.`)
process.exitCode = problems.length > 0 ? 1 : 0
