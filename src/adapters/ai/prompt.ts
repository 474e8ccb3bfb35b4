/**
 * Turns a history into a prompt that providers take. The history itself is not changed. What is sent for a message
 * depends only on that message and earlier ones, so a provider's cache and signatures stay valid as the history grows.
 */
import * as Prompt from "effect/ai/Prompt"
import * as Struct from "effect/Struct"
import type { Messages } from "./history.ts"
import { isOurs, userMessage } from "./history.ts"
import { MARK } from "./mark.ts"
import { inTurnOrder, isSendableId, isSendableName, plainId, RESULTS_READ } from "./sendable.ts"

export interface Sending {
  /** The names of the tools on offer. */
  readonly names: ReadonlySet<string>
  /** Set once the provider has refused an id. */
  readonly replacesEveryId: boolean
}

const LEFT_OUT = "Earlier messages of this conversation have been left out."

/** A model can invent a name, such as `multi_tool_use.parallel`, that its own provider then refuses in a request. */
const sendableName = (name: string, known: ReadonlySet<string>): string =>
  known.has(name) || isSendableName(name) ? name : name.slice(0, 64).replace(/[^\w-]/g, "_") || "_"

/** Gives each call a name and an id that can be sent, and leaves out each result whose call has been trimmed away. */
const paired = (messages: Messages, { names, replacesEveryId }: Sending): Messages => {
  const taken = new Set<string>()
  let unanswered: Array<{ readonly stored: string; readonly sent: string }> = []

  const sendCall = (call: Prompt.ToolCallPart, isFromAgent: boolean): Prompt.ToolCallPart => {
    // Kimi and LiteLLM need their unusual ids back. So ids from an agent's own run are kept until a provider refuses
    // one.
    const isKept = replacesEveryId ? /^[a-z\d]{9}$/i.test(call.id) : isFromAgent || isSendableId(call.id)
    let id = isKept ? call.id : plainId(call.id)
    if (taken.has(id)) id = plainId(`${id} ${taken.size}`)
    taken.add(id)
    unanswered.push({ stored: call.id, sent: id })
    return Struct.assign(call, { id, name: sendableName(call.name, names) })
  }

  const sendResult = (part: Prompt.ToolMessagePart): Array<Prompt.ToolMessagePart> => {
    if (part.type !== "tool-result" || part.providerExecuted) return [part]
    const at = unanswered.findIndex(({ stored }) => stored === part.id)
    return at < 0 ? [] : unanswered.splice(at, 1).map(({ sent }) => Struct.assign(part, { id: sent }))
  }

  return messages.flatMap((message): Messages => {
    if (message.role === "tool") {
      const content = message.content.flatMap(sendResult)
      return content.length === 0 ? [] : [Prompt.toolMessage({ content, options: message.options })]
    }
    if (message.role !== "assistant") return [message]
    unanswered = []
    const content = message.content.map((part) => (isOurs(part) ? sendCall(part, MARK in message.options) : part))
    return [Prompt.assistantMessage({ content, options: message.options })]
  })
}

/** Gemini and Bedrock refuse a conversation that begins with a call, and every provider refuses an empty one. */
const withOpening = (messages: Messages): Messages => {
  const at = messages.findIndex(({ role }) => role !== "system")
  const first = messages[at]
  const isTrimmed = first?.role === "tool" || (first?.role === "assistant" && first.content.some(isOurs))
  return isTrimmed ? [...messages.slice(0, at), userMessage(LEFT_OUT), ...messages.slice(at)] : messages
}

const bridge = (): Prompt.Message => Prompt.assistantMessage({ content: [Prompt.textPart({ text: RESULTS_READ })] })

export const toPrompt = (messages: Messages, sending: Sending): Prompt.Prompt =>
  Prompt.fromMessages(inTurnOrder(paired(withOpening(messages), sending), bridge))
