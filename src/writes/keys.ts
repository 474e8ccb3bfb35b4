/** Derived names. They are stored, and sent to other services, so the derivations can never change. */
import { canonical, digest } from "../internal/canonical.ts"

// A JSON array keeps the parts apart whatever they hold.
const derive = (...parts: ReadonlyArray<string | number>): string => digest(JSON.stringify(parts), 32)

export const writeIdOf = (scope: string, tool: string, key: string, occurrence = 1): string =>
  occurrence === 1
    ? derive("effect-triage/write/1", scope, tool, key)
    : derive("effect-triage/occurrence/1", scope, tool, key, occurrence)

export const pathEntryIdOf = (scope: string, path: string, index: number): string =>
  derive("effect-triage/path/1", scope, path, index)

export const paramsHashOf = (json: unknown, params: unknown): string => digest(canonical(json, params))

/** The key looks like a random (version 4) UUID, because that is the one kind that every service accepts. */
export const idempotencyKeyOf = (writeId: string, paramsHash: string, generation: number): string => {
  const hex = derive("effect-triage/key/1", writeId, paramsHash, generation)
  const variant = (8 + (Number.parseInt(hex.charAt(16), 16) & 3)).toString(16)
  const parts = [hex.slice(0, 8), hex.slice(8, 12), `4${hex.slice(13, 16)}`, variant + hex.slice(17, 20), hex.slice(20)]
  return parts.join("-")
}
