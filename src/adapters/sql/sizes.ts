/**
 * The limit on the size of a record. It applies only to new records: a longer row from an earlier release is still read
 * whole.
 */
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import type { WriteRecord } from "../../writes/record.ts"

/** The most bytes that the parameters may take in a row. The result has the same limit. */
export const MAX_STORED = 32 * 1024 * 1024

/** Stored, a quote or a backslash takes two bytes, and a character outside ASCII takes six. */
const isTooLarge = (json: string): boolean => {
  if (json.length * 6 <= MAX_STORED) return false
  let size = 0
  for (let n = 0; n < json.length && size <= MAX_STORED; n++) {
    const unit = json.charCodeAt(n)
    size += unit > 0x7f ? 6 : unit === 0x22 || unit === 0x5c ? 2 : 1
  }
  return size > MAX_STORED
}

/** Drops a result that is too large. The write has happened, so its record must be stored even without the result. */
export const withinLimit = (record: WriteRecord): WriteRecord =>
  record.state._tag === "Applied" && isTooLarge(record.state.result ?? "")
    ? { ...record, state: { ...record.state, result: null, resultTooLarge: true } }
    : record

/** Only a new claim is refused. A write that may have been sent must be recorded, whatever its size. */
export const isOversizedClaim = ({ state, claim, version }: WriteRecord): boolean =>
  state._tag === "InFlight" && claim === version && isTooLarge(state.hiddenParams ?? state.params)

export const parametersTooLarge = (): PermanentError =>
  permanent({
    code: "invalid_param",
    message: "The parameters take more than 32 MiB to store, which is the write store's limit. Nothing was sent.",
    applied: "no"
  })
