/** Changes a request to `/chat/completions` so that strict endpoints accept it. It is safe to apply twice. */
import { asObject } from "../../../../toolbox/arguments/callArguments.ts"
import { inTurnOrder, RESULTS_READ } from "../../sendable.ts"
import type { Fields } from "../json.ts"
import { objectsAt, parse } from "../json.ts"
import { NO_REASONING, unpack } from "./reasoning.ts"

const bridge = (): Fields => ({ role: "assistant", content: RESULTS_READ })

export const mendRequest = (body: Fields): Fields => {
  const messages = inTurnOrder(objectsAt(body, "messages"), bridge)
  const turns = messages.filter((message) => message.role === "assistant")
  if (turns.length === 0) return body
  turns.forEach(unpack)
  // An endpoint that has never sent the field may refuse it. One that has sent it wants it on every turn.
  if (turns.some((turn) => "reasoning_content" in turn)) {
    for (const turn of turns) if ((turn.reasoning_content ?? NO_REASONING) === NO_REASONING) turn.reasoning_content = ""
  }
  // A `Chat` keeps malformed arguments as a string, and an endpoint takes only objects.
  for (const call of turns.flatMap((turn) => objectsAt(turn, "tool_calls")).flatMap((c) => objectsAt(c, "function"))) {
    call.arguments = JSON.stringify(asObject(parse(String(call.arguments))))
  }
  return { ...body, messages }
}
