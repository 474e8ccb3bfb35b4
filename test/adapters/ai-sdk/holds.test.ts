/** What holds the writes of one run of the SDK, and what does not. */
import { expect } from "@effect/vitest"
import { generateText, stepCountIs } from "ai"
import { Effect, Schema } from "effect"
import { Tool, Toolbox, TransientError } from "effect-triage"
import { AiSdk } from "effect-triage/ai-sdk"
import { payOf } from "../../toolbox/sessionKit.ts"
import { story } from "./support.ts"

const outputsOf = ({ steps }: { steps: ReadonlyArray<{ toolResults: ReadonlyArray<{ output: unknown }> }> }) =>
  steps.flatMap(({ toolResults }) => toolResults.map(({ output }) => output))

const red = { error_type: "dangerous_write" }

story(
  "a run that asks again for the write in doubt gets red, and an earlier write is replayed",
  [{ calls: [payOf("A"), payOf("lost")] }, { calls: [payOf("lost"), payOf("A"), payOf("B")] }, "Done."],
  async ({ settings, orders }) => {
    const result = await generateText({ ...settings, prompt: "Go.", stopWhen: stepCountIs(3) })
    expect(outputsOf(result)).toMatchObject([{}, red, red, { replayed: true }, { error_type: "cancelled" }])
    expect(orders()).toEqual(["A", "lost"])
  }
)

story(
  "a wrapper that catches the red error still holds and stops the run",
  [{ calls: [payOf("lost"), payOf("B")] }, "Done."],
  async ({ settings, pay, runtime, orders, requests }) => {
    const call: typeof pay.call = (params) => Effect.orElseSucceed(pay.call(params), () => "queued")
    const tools = AiSdk.tools(Toolbox.make({ ...pay, call }), runtime, { scope: "acme" })
    await generateText({ ...settings, tools, prompt: "Go." })
    expect([orders(), requests.length]).toEqual([["lost"], 1])
  }
)

const changes = ["closed", "open", "lost", "closed"]

story(
  "every call of an idempotent write is sent, in order, and a lost reply holds nothing",
  [{ calls: changes.map((state) => ({ name: "set_state", arguments: { state } })) }, "Done."],
  async ({ settings, runtime }) => {
    const states: Array<string> = []
    const setState = Tool.idempotent({
      name: "set_state",
      description: "Set an issue's state",
      parameters: Schema.Struct({ state: Schema.String }),
      success: Schema.String,
      retry: { retries: 0 },
      run: ({ state }) => {
        states.push(state)
        return state === "lost" ? new TransientError({ code: "network", message: "Reset." }) : Effect.succeed(state)
      }
    })
    const result = await generateText({
      ...settings,
      tools: AiSdk.tools(Toolbox.make(setState), runtime),
      prompt: "Go."
    })
    expect([result.text, states, outputsOf(result)[2]]).toMatchObject(["Done.", changes, { error_type: "network" }])
  }
)
