/** What the cases of the store contract are made with. */
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type { Classified } from "../../errors/ToolError.ts"
import { bound } from "../../redaction/text.ts"
import type { Service } from "../../writes/store/IdempotencyStore.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { Failure, State, WriteRecord } from "../../writes/record.ts"

/** One rule of the contract. */
export interface Case {
  /** The rule, in words that can name a test. */
  readonly name: string
  /** Give it an empty store that nothing else uses. If the rule is broken it dies, saying what it expected. */
  readonly run: Effect.Effect<void, Classified, IdempotencyStore>
}

/** Past 32 bits, as real times are. */
export const T = 1_800_000_000_000

export const RACERS = 16

export const failure: Failure = {
  code: "rate_limited",
  message: "Slow down.",
  retryAfterMs: 1500.5,
  suggestedAction: "wait_or_degrade"
}
export const inFlight: State = { _tag: "InFlight", params: '{"b": 1.0, "a": 2}', leaseUntil: T }
export const unknown: State = { _tag: "Unknown", params: "null", endedAt: T, failure }
export const applied: State = { _tag: "Applied", result: '"done"' }
export const notApplied: State = { _tag: "NotApplied" }
export const states: ReadonlyArray<State> = [inFlight, unknown, applied, notApplied]

export const awkwardText: ReadonlyArray<string> = [
  "'; DROP TABLE writes; -- \" ` $1 ? %_ \\ \\u0000",
  "nul \0 and \r\n\t\u001b\u007f\u2028",
  "lone \ud800 and \udc00 surrogates",
  "é e\u0301 漢字 😀 \ufeff ",
  Array.from({ length: 2600 }, (_, n) => ((n * 7919) % 65_521).toString(16).padStart(4, "0")).join("")
]

export const idOf = (n: number): string => n.toString(16).padStart(32, "0")

export const make = (n: number, changes: Partial<WriteRecord> = {}): WriteRecord => ({
  writeId: idOf(n),
  version: "first",
  scope: "",
  tool: "refund",
  key: `order-${n}`,
  paramsHash: "ab12",
  idempotencyKey: "00000000-0000-4000-8000-000000000000",
  generation: 0,
  claim: "first",
  claimedAt: T,
  updatedAt: T,
  state: inFlight,
  audit: [],
  ...changes
})

export const check = (what: string, actual: unknown, expected: unknown): void => {
  if (Equal.equals(actual, expected)) return
  const print = (value: unknown) => bound(JSON.stringify(value) ?? "undefined", 1000)
  throw new Error(`The store breaks its contract. ${what}: expected ${print(expected)}, got ${print(actual)}`)
}

export const rule = (name: string, body: (store: Service) => Effect.fn.Return<void, Classified>): Case => ({
  name,
  run: IdempotencyStore.use(Effect.fnUntraced(body))
})

export const insertAll = (store: Service, records: ReadonlyArray<WriteRecord>): Effect.Effect<void, Classified> =>
  Effect.forEach(records, (record) => store.insert(record), { concurrency: RACERS, discard: true })
