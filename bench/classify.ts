/** What `Classify.error` costs on everyday errors, and how that grows with the size of what is thrown. */
import { Classify } from "effect-triage"
import { cpuPerCall, median } from "./support/measure.ts"

const microseconds = async (thrown: unknown, calls: number): Promise<number> => {
  const classify = async () => {
    for (let n = 0; n < calls; n++) Classify.error(thrown, { now: 0 })
  }
  await classify()
  const times: Array<number> = []
  for (let round = 0; round < 3; round++) times.push(await cpuPerCall(classify, calls))
  return median(times)
}

const everyday = {
  "a refused fetch": new TypeError("fetch failed", { cause: { code: "ECONNREFUSED", syscall: "connect" } }),
  "a 429 with headers and a body": { status: 429, headers: { "retry-after": "7" }, body: '{"message":"Slow down"}' },
  "a bug": new TypeError("x is not a function")
}

console.log("CPU time per error")
for (const [name, thrown] of Object.entries(everyday)) {
  console.log(`  ${name.padEnd(36)} ${(await microseconds(thrown, 2000)).toFixed(0).padStart(6)} µs`)
}

const filled = (unit: string, size: number): string => unit.repeat(size / unit.length)

/** Each takes a size in bytes. An object counts as 100. */
const growing: Record<string, (size: number) => unknown> = {
  "a message of prose": (size) => new Error(filled("The bank said no. ", size)),
  "a message full of secrets": (size) => new Error(filled("https://a:b@c/?token=d ", size)),
  "a message of near misses": (size) => new Error(filled("://a:", size)),
  "a body of text": (size) => ({ status: 500, body: filled("Bad gateway ", size) }),
  "a chain of causes": (size) => Array.from({ length: size / 100 }).reduce((cause) => ({ cause }), {}),
  "an aggregate": (size) => new AggregateError(Array.from({ length: size / 100 }, () => ({ code: "ECONNRESET" })))
}

const sizes = { "10 kB": 1e4, "100 kB": 1e5, "1 MB": 1e6, "10 MB": 1e7 }
const row = (name: string, cells: ReadonlyArray<string>) =>
  console.log(`  ${name.padEnd(28)}${cells.map((cell) => cell.padStart(10)).join("")}`)

console.log("\nMilliseconds by size, and the last step's growth (linear is 10)")
row("", [...Object.keys(sizes), "growth"])
for (const [name, make] of Object.entries(growing)) {
  const times: Array<number> = []
  for (const size of Object.values(sizes)) times.push(await microseconds(make(size), Math.ceil(2e6 / size)))
  const [before = NaN, last = NaN] = times.slice(-2)
  row(name, [...times.map((time) => (time / 1000).toFixed(2)), (last / before).toFixed(1)])
}
