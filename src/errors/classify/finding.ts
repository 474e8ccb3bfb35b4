import type { Applied, PermanentCode, TransientCode } from "../colours.ts"

/** What the evidence in an error comes to. */
export interface Finding {
  readonly code: TransientCode | PermanentCode
  readonly applied: Applied
  /** In milliseconds. */
  readonly wait?: number | undefined
}

export const no = (code: Finding["code"]): Finding => ({ code, applied: "no" })

export const maybe = (code: Finding["code"]): Finding => ({ code, applied: "maybe" })

export const inDoubt = (finding: Finding): Finding => ({ ...finding, applied: "maybe" })

export const UNRECOGNISED: Finding = maybe("internal_error")

const transientCodes: Record<TransientCode, true> = {
  timeout: true,
  rate_limited: true,
  server_error: true,
  network: true,
  circuit_open: true,
  store_unavailable: true
}

export const isTransientCode = (code: string): code is TransientCode => Object.hasOwn(transientCodes, code)

/** Rows are tried in order, so a narrow pattern goes above a wide one. */
export type Table = ReadonlyArray<readonly [RegExp, Finding]>

/** The finding of the first row that matches any of the words. */
export const lookUp = (table: Table, words: ReadonlyArray<string>): Finding | undefined =>
  table.find(([pattern]) => words.some((word) => pattern.test(word)))?.[1]
