/** The arguments of `npm run simulate`. */
import { parseArgs } from "node:util"

export const usage = `Usage: npm run simulate -- [--seeds N] [--from SEED]   run N seeds (1000), from SEED (1)
                           [--processes N]             share the seeds among N processes (1)
       npm run simulate -- --replay SEED               print all that happens in one seed`

export type Command =
  | { readonly _tag: "Campaign"; readonly from: number; readonly seeds: number; readonly processes: number }
  | { readonly _tag: "Replay"; readonly seed: number }
  | { readonly _tag: "Help" }
  | { readonly _tag: "Invalid"; readonly problem: string }

/** The generator has 32 bits of state, so a higher seed would repeat a lower one. */
const LAST_SEED = 2 ** 32 - 1

/** Consecutive seeds. */
export interface Range {
  readonly from: number
  readonly seeds: number
}

/** Cuts a range into pieces of at most `size` seeds. */
export function* piecesOf({ from, seeds }: Range, size: number): Generator<Range, undefined> {
  for (let done = 0; done < seeds; done += size) yield { from: from + done, seeds: Math.min(size, seeds - done) }
}

const whole = (option: string, text: string, least: number, most = LAST_SEED): number => {
  const value = /^\d+([_,]\d{3})*$/.test(text) ? Number(text.replaceAll(/[_,]/g, "")) : Number.NaN
  if (value >= least && value <= most) return value
  throw new RangeError(`${option} must be a whole number from ${least} to ${most}, got ${JSON.stringify(text)}.`)
}

export const readCommand = (args: ReadonlyArray<string>): Command => {
  const text = { type: "string" } as const
  const options = {
    seeds: text,
    from: text,
    processes: text,
    replay: text,
    help: { type: "boolean", short: "h" }
  } as const
  try {
    const { seeds, from, processes, replay, help } = parseArgs({ args: [...args], options }).values
    if (help) return { _tag: "Help" }
    if (replay === undefined) {
      const first = whole("--from", from ?? "1", 0)
      const count = whole("--seeds", seeds ?? "1000", 1, LAST_SEED - first + 1)
      return { _tag: "Campaign", from: first, seeds: count, processes: whole("--processes", processes ?? "1", 1, 256) }
    }
    if ((seeds ?? from ?? processes) === undefined) return { _tag: "Replay", seed: whole("--replay", replay, 0) }
    return {
      _tag: "Invalid",
      problem: "--replay runs one seed, so it does not go with --seeds, --from or --processes."
    }
  } catch (error) {
    return { _tag: "Invalid", problem: error instanceof Error ? error.message : String(error) }
  }
}
