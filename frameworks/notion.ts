/** Notion's MCP server gives Notion's errors as successes, with the HTTP status in their JSON text. */
import { Option, Schema } from "effect"
import { Classify } from "effect-triage"
import type { Mcp } from "effect-triage/mcp"

const NotionError = Schema.Struct({ object: Schema.Literal("error"), status: Schema.Int, message: Schema.String })
const decodeError = Schema.decodeUnknownOption(Schema.fromJsonString(NotionError))

export const classify = ({ text }: Mcp.Result) =>
  Option.getOrUndefined(Option.map(decodeError(text), (body) => Classify.error({ status: body.status, body })))
