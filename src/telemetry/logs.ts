import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { maskText } from "../errors/secrets.ts"
import { escapeControls, safeText } from "../errors/text.ts"

const LOG_LIMIT = 8000

const describe = (cause: Cause.Cause<unknown>): string => {
  try {
    return Cause.pretty(cause)
  } catch {
    return "(a value that cannot be printed)"
  }
}

/**
 * Logs a problem with its cause as redacted text. The cause itself is never handed to a logger, which would print it
 * whole. Its lines are indented, so that none can pass for a log line of its own.
 */
export const logProblem = (
  level: "Error" | "Warn",
  summary: string,
  annotations: Readonly<Record<string, string>>,
  cause?: Cause.Cause<unknown>,
  secrets: ReadonlyArray<string> = []
): Effect.Effect<void> =>
  Effect.suspend(() => {
    const detail = cause === undefined ? [] : safeText(maskText(describe(cause), secrets), LOG_LIMIT).split("\n")
    return Effect.annotateLogs(
      Effect.logWithLevel(level)([summary, ...detail].map(escapeControls).join("\n  ")),
      annotations
    )
  })
