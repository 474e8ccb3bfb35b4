/** The entry points on Effect's workflow engine. */
import { Effect, Exit, Layer, Option, Schema } from "effect"
import type { Duration } from "effect"
import { ShardingConfig } from "effect/cluster"
import { Workflow, WorkflowEngine } from "effect/workflow"
import { Approvals, PermanentError, TransientError } from "effect-triage"
import type { ToolError } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { passUntil } from "../time.ts"
import { heardIn, modelThatCalls } from "./agents.ts"
import { okOrCode, resolve } from "./direct.ts"
import type { Answer, App, Call, Entry, Services } from "./entry.ts"
import { hasNoSteps, SCOPE, withoutApprovals } from "./entry.ts"

/**
 * The memory engine cannot restart. But with no room to park, a workflow that waits is replayed from the top every 5
 * minutes, and this engine then runs the code that was registered last. That is what a deploy does to a workflow.
 */
export const engineAcrossDeploys = Layer.effect(
  WorkflowEngine.WorkflowEngine,
  WorkflowEngine.WorkflowEngine.useSync((engine) => {
    const latest = new Map<string, (payload: never, executionId: string) => unknown>()
    const register: typeof engine.register = (workflow, execute) =>
      Effect.flatMap(Effect.serviceOption(Approvals.Approvals), (approvals) => {
        // A replay inherits the services of the run before it, which a new process would not.
        const asDeployed: typeof execute = (payload, id) =>
          Option.isSome(approvals) ? execute(payload, id) : withoutApprovals(execute(payload, id))
        latest.set(workflow._tag, asDeployed)
        return engine.register(workflow, (payload, id) => (latest.get(workflow._tag) as typeof execute)(payload, id))
      })
    return { ...engine, register }
  })
).pipe(Layer.provide(WorkflowEngine.layerMemory), Layer.merge(ShardingConfig.layer({ maxResidentEntities: 1 })))

type Heard = Option.Option<Workflow.Result<ReadonlyArray<string>, ToolError.Classified>>

const answerWithin = Effect.fnUntraced(function* (
  duration: Duration.Input,
  poll: Effect.Effect<Heard, never, Services>,
  deploy: Effect.Effect<unknown, never, Services>
): Effect.fn.Return<Answer, never, Services> {
  const latest = Effect.map(poll, Option.getOrUndefined)
  const hasEnded = Effect.map(latest, (result) => result?._tag === "Complete")
  yield* passUntil(hasEnded, duration)
  const result = yield* latest
  if (result?._tag === "Complete")
    return { heard: yield* Effect.catch(result.exit, ({ code }) => Effect.succeed([code])) }
  const nextLook = result?._tag === "Suspended" ? "6 minutes" : "30 seconds"
  return { heard: ["parked"], resume: Effect.andThen(deploy, answerWithin(nextLook, poll, deploy)) }
})

/** Long enough for a call with its retry and its status checks, and far shorter than the tools' `settleAfter`. */
const FIRST_LOOK = "1 second"

/** Starts a workflow with this code. If the workflow fails, the caller hears only the code of that failure. */
export const runWorkflow = Effect.fnUntraced(function* (
  body: Effect.Effect<ReadonlyArray<string>, ToolError.Classified, Services | WorkflowEngine.WorkflowInstance>
) {
  const workflow = Workflow.make(crypto.randomUUID(), {
    payload: {},
    success: Schema.Array(Schema.String),
    error: Schema.Union([TransientError, PermanentError]),
    idempotencyKey: () => ""
  })
  const deploy = Effect.suspend(() => Layer.build(workflow.toLayer(() => body)))
  yield* deploy
  const id = yield* workflow.execute({}, { discard: true })
  return yield* answerWithin(FIRST_LOOK, workflow.poll(id), deploy)
})

const asSteps: Entry["ask"] = (app, calls) =>
  runWorkflow(
    Effect.forEach(calls, (call) => {
      const { tool, order } = resolve(app, call)
      return okOrCode(Durable.call(tool, order, { scope: SCOPE }))
    })
  )

const asAgent = Effect.fnUntraced(function* (app: App, calls: ReadonlyArray<Call>) {
  const name = crypto.randomUUID()
  const deploy = Effect.suspend(() => {
    const { workflow, layer } = Durable.agent({ name, toolbox: app.toolbox })
    return Effect.as(Layer.build(Layer.provide(layer, modelThatCalls(calls))), workflow)
  })
  const workflow = yield* deploy
  const id = yield* workflow.execute({ id: "ticket-1", prompt: "Go.", scope: SCOPE }, { discard: true })
  const poll = Effect.map(
    workflow.poll(id),
    Option.map((result) =>
      result._tag === "Complete"
        ? new Workflow.Complete({ exit: Exit.map(result.exit, ({ history }) => heardIn(history)) })
        : result
    )
  )
  return yield* answerWithin(FIRST_LOOK, poll, deploy)
})

const lacks = {
  stopSignal: "It parks by itself, so its user has no loop to stop.",
  leavesGrants: "It makes a granted call by itself."
}

const forPerson = ["dangerous_write", "approval_required"]

export const workflows: ReadonlyArray<Entry> = [
  {
    name: "Durable.call",
    lacks: { ...lacks, keepsTrying: "A yellow failure goes to the workflow's own code." },
    ask: asSteps,
    parks: [...forPerson, "frozen", "store_unavailable"]
  },
  { name: "Durable.agent", lacks: { ...lacks, ...hasNoSteps }, ask: asAgent, parks: forPerson }
]
