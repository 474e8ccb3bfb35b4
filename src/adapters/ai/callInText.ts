/** Recognises a reply that is a tool call written as text, which a server failed to parse. Such a call is never run. */
import * as Predicate from "effect/Predicate"
import { parse } from "./wire/json.ts"

/** How a call begins in the chat templates of Qwen, GLM, Llama, Claude, Mistral, Kimi and DeepSeek. */
const OPENING =
  /<tool_call>\s*(?:<function=|\{|[\w.-]{1,64}\s*<(?:arg_key|\/tool_call)>)|<function=[\w.-]{1,64}>|<function_calls>\s*<invoke |\[TOOL_CALLS\]|<\|python_tag\|>|<[|｜]tool[_▁]calls[_▁](?:section_)?begin[|｜]>/

const CLOSING =
  /<(?:\/(?:tool_call|function|function_calls|parameter|arg_value)|[|｜]tool[_▁]calls[_▁](?:section_)?end[|｜])>$/

const isMarkup = (text: string, isTool: (name: string) => boolean): boolean => {
  const at = text.search(OPENING)
  if (at < 0) return false
  const isClosed = CLOSING.test(text.slice(-40))
  if (at === 0) return isClosed || !/<\/(?:tool_call|function)>[^<]*$/.test(text.slice(-2000))
  // After prose, it is a call only if nothing follows it and it names a real tool.
  return isClosed && (text.slice(at, at + 200).match(/[\w.-]+/g) ?? []).some(isTool)
}

const isBareJson = (text: string, isTool: (name: string) => boolean): boolean => {
  const isFenced = text.startsWith("```") && text.endsWith("```")
  const [first] = [parse(isFenced ? text.slice(3, -3).replace(/^\w*/, "") : text)].flat()
  const call = Predicate.isObject(first) && Predicate.isObject(first.function) ? first.function : first
  if (!Predicate.isObject(call) || typeof call.name !== "string") return false
  return isTool(call.name) && ("arguments" in call || "parameters" in call)
}

/** An answer that only quotes a call, in a sentence or as an example of code, does not count. */
export const isCallInText = (text: string, isTool: (name: string) => boolean): boolean =>
  isMarkup(text.trim(), isTool) || isBareJson(text.trim(), isTool)
