/** Chooses the fault for each attempt: by script, by seeded chance, or by the test's own function. */
import * as Check from "../internal/options.ts"

/** Faults by chance. Each rate is a share of the attempts, and together they are at most 1. */
export interface Chances<Name extends string | number> {
  /** The same seed gives the same faults in the same order. */
  readonly seed: number
  readonly rates: { readonly [N in Name]?: number }
}

/** Numbers from 0 up to 1. It is a stream of its own, so faults stay the same however much jitter is drawn. */
export const seeded = (seed: number): (() => number) => {
  let state = seed | 0
  return () => {
    // A Weyl sequence, scrambled by MurmurHash3's finaliser.
    state = (state + 0x9e3779b9) | 0
    const once = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
    const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35)
    return ((twice ^ (twice >>> 16)) >>> 0) / 2 ** 32
  }
}

/** `read` turns a key of `rates` into its fault, and throws for one that it does not know. */
export const byChance = <F>(
  owner: string,
  { seed, rates }: Chances<string>,
  read: (name: string) => F
): (() => F | "none") => {
  if (!Number.isSafeInteger(seed)) Check.reject(`${owner}seed`, "a whole number", seed)
  let total = 0
  const bands = Object.entries(rates ?? Check.reject(`${owner}rates`, "an object", rates)).map(([name, rate = 0]) => {
    if (!(rate >= 0)) Check.reject(`${owner}rates.${name}`, "from 0 to 1", rate)
    total += rate
    return { fault: read(name), below: total }
  })
  if (total > 1 + 1e-9) Check.reject(`${owner}rates`, "at most 1 in all", rates)
  const next = seeded(seed)
  return () => {
    const roll = next()
    return bands.find(({ below }) => roll < below)?.fault ?? "none"
  }
}

/** A list for the first attempts, after which all succeed; chances; or a function of the attempt's number, from 1. */
export type Plan<Fault extends string> = ReadonlyArray<Fault> | Chances<Fault> | ((attempt: number) => Fault)

export const follow = <Fault extends string>(
  option: string,
  plan: Plan<Fault>,
  names: ReadonlyArray<Fault>
): ((attempt: number) => Fault | "none") => {
  const read = (name: string): Fault =>
    names.find((known) => known === name) ?? Check.reject(option, `among ${names.join(", ")}`, name)
  if (typeof plan === "function") return (attempt) => read(plan(attempt))
  if (typeof plan !== "object") Check.reject(option, "a list of faults, { seed, rates } or a function", plan)
  if (!(Symbol.iterator in plan)) return byChance(`${option}.`, plan, read)
  const script = plan.map(read)
  return (attempt) => script[attempt - 1] ?? "none"
}
