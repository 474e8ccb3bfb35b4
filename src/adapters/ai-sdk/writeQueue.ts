import type { ToolResult } from "../../tools/ToolResult.ts"
import { isRed, notRun } from "../ai/results.ts"

type Send = () => Promise<ToolResult>

/**
 * The SDK starts a step's calls all at once. This gives its writes the rule of `executeAll`: one after another, and
 * none of those waiting is sent once one is in doubt. `send` must not reject.
 */
export const makeWriteQueue = (): ((send: Send) => Promise<ToolResult>) => {
  let last: Promise<unknown> = Promise.resolve()
  let doubts = 0
  return (send) => {
    const doubtsBefore = doubts
    const turn = last.then(async () => {
      if (doubts > doubtsBefore) return notRun("an earlier write of the same turn is in doubt")
      const result = await send()
      if (isRed(result)) doubts++
      return result
    })
    last = turn
    return turn
  }
}
