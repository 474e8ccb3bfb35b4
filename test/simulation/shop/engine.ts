/**
 * A workflow engine for one execution. It keeps Activities and deferreds outside every process, as a cluster keeps them
 * in its database, and replays the workflow from the top after a crash. Effect's memory engine would die with its process.
 */
import { Duration, Effect, Exit, Option, Scope } from "effect"
import type { Layer } from "effect"
import { Workflow, WorkflowEngine } from "effect/workflow"
import type { Services } from "../fleet.ts"
import type { Host } from "../world.ts"
import { end, saving } from "./callers.ts"
import type { Visit } from "./facts.ts"
import type { Errand } from "./plan.ts"
import type { Member, Shop } from "./shop.ts"
import { CurrentVisit } from "./tools.ts"

const { WorkflowInstance } = WorkflowEngine

export interface Execution {
  readonly thread: string
  readonly payload: object
  /** Registers the workflow with the engine, as this process's code has it. */
  readonly register: (
    member: Member,
    visit: Visit
  ) => Layer.Layer<never, never, Services | WorkflowEngine.WorkflowEngine>
}

type Handler = Parameters<WorkflowEngine.Encoded["register"]>

const unused = () => Effect.die("The simulation starts and polls each execution itself.")

export const startExecution = (shop: Shop, errand: Errand, execution: Execution, onDone: () => void): void => {
  const { world, stores } = shop
  const { simulator, dice } = world
  const { thread } = execution
  const activities = new Map<string, Workflow.Result<unknown, unknown>>()
  const deferreds = new Map<string, Exit.Exit<unknown, unknown>>()
  const complete = (name: string, exit: Exit.Exit<unknown, unknown>) => {
    if (!deferreds.has(name)) deferreds.set(name, exit)
  }

  const keepActivity = (visit: Visit, name: string, result: Workflow.Result<unknown, unknown>) => {
    if (result._tag !== "Complete" || activities.has(name)) return
    activities.set(name, result)
    const { _tag: kind, hold } = Object(Exit.isSuccess(result.exit) && result.exit.value)
    world.note?.(`${thread} stores ${name.split("/")[0]}${name.includes("undo") ? "'s undo" : ""}: ${kind ?? ""}`)
    if (kind !== "Held") return
    world.count("shop: a workflow parks")
    shop.noteWait(visit, hold?.approvalId, { isStored: true })
    stores.keepLatest(errand.order)
  }

  const makeEngine = (
    host: Host,
    visit: Visit,
    runs: WorkflowEngine.DeferredState,
    onRegister: (...handler: Handler) => void
  ) =>
    WorkflowEngine.makeUnsafe({
      register: (...handler) => Effect.sync(() => onRegister(...handler)),
      execute: unused,
      poll: unused,
      interrupt: unused,
      interruptUnsafe: unused,
      resume: unused,
      activityExecute: (activity, attempt) =>
        WorkflowInstance.use(({ workflow, executionId }) => {
          const name = `${activity.name}/${attempt}`
          const known = activities.get(name)
          if (known) return Effect.succeed(known)
          return Workflow.intoResult(activity.executeEncoded).pipe(
            Effect.provideService(WorkflowInstance, WorkflowInstance.initial(workflow, executionId)),
            Effect.tap((result) => saving(shop, host, () => keepActivity(visit, name, result)))
          )
        }),
      deferredResult: ({ name }) => Effect.sync(() => Option.fromNullishOr(deferreds.get(name))),
      deferredDone: ({ executionId, deferredName, exit }) =>
        Effect.andThen(
          saving(shop, host, () => complete(deferredName, exit)),
          runs.deferredDone(executionId, deferredName)
        ),
      scheduleClock: (_, { clock }) =>
        Effect.sync(() => {
          simulator.after(Duration.toMillis(clock.duration), () => complete(clock.deferred.name, Exit.succeed(null)))
        })
    })

  const replay = () => {
    const member = shop.server()
    const visit = { thread, began: simulator.now() }
    let handler: Handler | undefined
    const runs = WorkflowEngine.makeDeferredState()
    const engine = makeEngine(member.host, visit, runs, (...registered) => (handler = registered))
    world.note?.(`${thread} runs on ${member.host.name}`)
    const running = Effect.suspend(() => {
      if (handler === undefined) return Effect.die("No workflow was registered.")
      const [workflow, run] = handler
      // As in Effect's own engines, each replay has a scope inside that of its execution.
      const instance = WorkflowInstance.initial(workflow, thread, { scope: Scope.forkUnsafe(Scope.makeUnsafe()) })
      const tracked = runs.trackRun(instance, run(execution.payload, thread))
      return Effect.provideService(Workflow.intoResult(tracked), WorkflowInstance, instance)
    }).pipe(
      Effect.provide(execution.register(member, visit)),
      Effect.provideService(WorkflowEngine.WorkflowEngine, engine),
      Effect.provideService(CurrentVisit, visit)
    )
    member.start(running, (exit) => {
      const result = exit?._tag === "Success" ? exit.value : undefined
      if (exit === undefined) world.count("shop: a workflow is killed")
      if (exit === undefined || result?._tag === "Suspended") return simulator.after(dice.between(500, 3000), replay)
      end(shop, errand, thread, result?.exit ?? exit)
      return onDone()
    })
  }
  replay()
}
