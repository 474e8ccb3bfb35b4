/** A process that runs an agent on a SQLite store, and prints the outcome. Its prompt is JSON. */
import { Effect, Logger } from "effect"
import { Breaker, Tool, Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { bankClient } from "../../../examples/support/bank.ts"
import { refundTool } from "../../../examples/support/shop.ts"
import { storeAt } from "../../fixtures/sqlClient.ts"
import { provider } from "./support.ts"

const [db = "", bankUrl = "", modelUrl = "", prompt = ""] = process.argv.slice(2)

const outcome = await Agent.run({
  toolbox: Toolbox.make(refundTool(bankClient(bankUrl))),
  prompt: JSON.parse(prompt)
}).pipe(
  Tool.withScope("acme"),
  Effect.provide([provider(modelUrl), storeAt(db), Breaker.layer(), Logger.layer([])]),
  Effect.runPromise
)
console.log(JSON.stringify(outcome))
