/** Reads a server's list of tools. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { bound, escapeControls, safeText } from "../../redaction/text.ts"
import type { Client } from "./client.ts"
import { requestPage } from "./client.ts"

export interface ListedTool {
  readonly name: string
  readonly description?: unknown
  readonly inputSchema?: unknown
}

const MOST_PAGES = 100

/** It has room for several hundred names. */
const LONGEST_LIST = 30_000

/** Only a tool's name is checked here, so that a fault in a tool that nobody takes does no harm. */
const decodePage = Schema.decodeUnknownEffect(
  Schema.Struct({
    tools: Schema.Array(
      Schema.Struct({
        name: Schema.String,
        description: Schema.optional(Schema.Unknown),
        inputSchema: Schema.optional(Schema.Unknown)
      })
    ),
    nextCursor: Schema.optional(Schema.NullOr(Schema.String))
  })
)

export const unusable = (message: string): PermanentError =>
  permanent({ code: "internal_error", applied: "no", message: safeText(`Mcp.tools: ${message}`) })

export const listTools = (client: Client): Effect.Effect<ReadonlyArray<ListedTool>, Classified> =>
  Effect.gen(function* () {
    const pages: Array<ReadonlyArray<ListedTool>> = []
    let cursor: string | undefined
    while (pages.length < MOST_PAGES) {
      const { tools, nextCursor } = yield* Effect.mapError(decodePage(yield* requestPage(client, cursor)), (error) =>
        unusable(`the server's list of tools cannot be read. ${error.message}`)
      )
      pages.push(tools)
      if (!nextCursor) return pages.flat()
      cursor = nextCursor
    }
    return yield* unusable(`the server's list of tools has more than ${MOST_PAGES} pages.`)
  })

export const missingTools = (missing: ReadonlyArray<string>, listed: ReadonlyArray<ListedTool>): PermanentError => {
  const available = listed.map(({ name }) => name).join(", ") || "none"
  const message = `Mcp.tools: the server has no tool named ${missing.join(" or ")}. It has: ${available}.`
  return permanent({ code: "unknown_tool", message: bound(escapeControls(message), LONGEST_LIST) })
}
