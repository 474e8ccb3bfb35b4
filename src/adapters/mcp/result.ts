/** Reads what a server answered to a tool call. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"

interface Content {
  readonly type: string
  readonly text?: string
  readonly [field: string]: unknown
}

/** A server's answer to a tool call, as `classify` sees it. */
export interface Result {
  readonly content: ReadonlyArray<Content>
  readonly structuredContent: Schema.Json | undefined
  readonly isError: boolean
  /** The text parts of `content`, one on each line. */
  readonly text: string
}

const isContent = (part: unknown): part is Content =>
  Predicate.hasProperty(part, "type") && typeof part.type === "string"

const isText = ({ type, text }: Content): boolean => type === "text" && typeof text === "string"

/** Anything else, such as a task that the server has only begun, must not pass for a success. */
export const readResult = (answer: unknown): Effect.Effect<Result, PermanentError> => {
  const { content, structuredContent, isError } = Object(answer)
  const parts: unknown = content ?? (structuredContent === undefined && !isError ? undefined : [])
  if (!Array.isArray(parts) || !parts.every(isContent)) {
    const message = "The MCP server's answer is not the result of a tool call."
    return Effect.fail(permanent({ code: "internal_error", applied: "maybe", message, cause: answer }))
  }
  const text = parts.flatMap((part) => (isText(part) ? [part.text] : [])).join("\n")
  return Effect.succeed({ content: parts, structuredContent, isError: Boolean(isError), text })
}

/** Such as "image (image/png)" or "resource_link (file:///notes.txt)". */
const nameOf = (part: Content): string => {
  const { uri, mimeType } = Object(part["resource"] ?? part)
  const details = [uri, mimeType].filter(Predicate.isString).join(", ")
  return details === "" ? part.type : `${part.type} (${details})`
}

const lineOf = (part: Content): string | undefined => {
  if (isText(part)) return part.text
  const { text } = Object(part["resource"])
  return typeof text === "string" ? `[${nameOf(part)}]\n${text}` : `[Left out: ${nameOf(part)}]`
}

const wordsOf = ({ content }: Result): string => content.map(lineOf).join("\n")

/** What the model reads of a success. */
export const valueOf = (result: Result): Schema.Json => {
  const { content, structuredContent } = result
  if (structuredContent === undefined || structuredContent === null) return wordsOf(result)
  const leftOut = content.filter((part) => !isText(part)).map(nameOf)
  if (leftOut.length === 0) return structuredContent
  const fields: object = Predicate.isObject(structuredContent) ? structuredContent : { value: structuredContent }
  return { ...fields, _left_out: leftOut } as Schema.Json
}

/**
 * The protocol means `isError` as advice from which a model can mend its call. But servers also set it when the service
 * behind them made a change and its reply was lost. So a person who settles a write must not read it as a refusal.
 */
export const errorOf = (result: Result, isWrite: boolean): PermanentError => {
  const words = wordsOf(result) || JSON.stringify(result.structuredContent) || "It gave no reason."
  const message = `The MCP server reported an error: ${words}`
  return permanent({ code: isWrite ? "internal_error" : "invalid_param", applied: "maybe", message, cause: result })
}
