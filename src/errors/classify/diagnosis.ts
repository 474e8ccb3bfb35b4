import type { Applied, PermanentCode, TransientCode } from "../colours.ts"

/** What an error means for its caller. */
export interface Diagnosis {
  readonly code: TransientCode | PermanentCode
  readonly applied: Applied
  /** In milliseconds. */
  readonly wait?: number | undefined
}

export const no = (code: Diagnosis["code"]): Diagnosis => ({ code, applied: "no" })

export const maybe = (code: Diagnosis["code"]): Diagnosis => ({ code, applied: "maybe" })

export const withDoubt = (diagnosis: Diagnosis): Diagnosis => ({ ...diagnosis, applied: "maybe" })

export const UNRECOGNISED: Diagnosis = maybe("internal_error")

const transientCodes: Record<TransientCode, true> = {
  timeout: true,
  rate_limited: true,
  server_error: true,
  network: true,
  circuit_open: true,
  store_unavailable: true,
  frozen: true
}

export const isTransientCode = (code: string): code is TransientCode => Object.hasOwn(transientCodes, code)

/** Rows are tried in order, so a narrow pattern goes above a wide one. */
export type Table = ReadonlyArray<readonly [RegExp, Diagnosis]>

/** The diagnosis of the first row that matches any of the words. */
export const lookUp = (table: Table, words: ReadonlyArray<string>): Diagnosis | undefined =>
  table.find(([pattern]) => words.some((word) => pattern.test(word)))?.[1]
