/** A member of a fleet. It keeps reading, replaying and writing, and reports each as it happens. */
import { Effect, Layer, Logger, ManagedRuntime, Schedule, Schema } from "effect"
import { Workflow, WorkflowEngine } from "effect/workflow"
import { PermanentError, Reconciler, Tool, TransientError } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { applicationAt } from "../operations/business/application.ts"

/** `what` is `sent` as a write's `run` begins, and otherwise says how a call ended. */
export interface Report {
  readonly member: string
  readonly what: string
  readonly id: string
  readonly at: number
}

const [db = "", member = ""] = process.argv.slice(2)

const report = (what: string, id: string) =>
  Effect.sync(() => void process.send!({ member, what, id, at: Date.now() } satisfies Report))

const basics = { description: "A step", parameters: Schema.Struct({ id: Schema.String }), success: Schema.Void }
const look = Tool.read({ ...basics, name: "look", run: () => Effect.void })
const pay = Tool.write({
  ...basics,
  name: "pay",
  key: ({ id }) => id,
  needsApproval: ({ id }) => id.startsWith("approved"),
  run: ({ id }) => report("sent", id)
})

const Order = Workflow.make("Order", {
  payload: { id: Schema.String },
  error: Schema.Union([TransientError, PermanentError]),
  idempotencyKey: ({ id }) => id
})

const runtime = ManagedRuntime.make(
  Layer.mergeAll(
    Order.toLayer(({ id }) => Durable.call(pay, { id })),
    Reconciler.layer({ tools: [pay], sendApproved: true, interval: "200 millis" })
  ).pipe(Layer.provideMerge([WorkflowEngine.layerMemory, applicationAt(db), Logger.layer([])]))
)

const reported = <E extends { readonly code: string }, R>(id: string, call: Effect.Effect<unknown, E, R>) =>
  Effect.matchEffect(call, { onSuccess: () => report("ok", id), onFailure: ({ code }) => report(code, id) })

const paying = (id: string) => reported(id, pay.call({ id }))

const round = Effect.suspend(() =>
  Effect.all([
    reported("read", look.call({ id: "" })),
    paying(`replay-${member}`),
    paying(`new-${crypto.randomUUID()}`)
  ])
)

process.on("disconnect", () => process.exit(1))
process.on("message", (id: string) => runtime.runFork(reported(id, Order.execute({ id }))))
await runtime.context()
process.send!("ready")
await runtime.runPromise(Effect.andThen(paying(`approved-${member}`), Effect.repeat(round, Schedule.spaced(50))))
