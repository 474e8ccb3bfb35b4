/** Answers a call with a promise that never rejects, since a framework would show the model whatever it rejects with. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import type * as ManagedRuntime from "effect/ManagedRuntime"
import * as References from "effect/References"
import type { Kind } from "../../tools/types.ts"
import { reportBug } from "../../tools/userCode.ts"
import { notRun } from "../results/inspect.ts"
import * as ToolResult from "../results/ToolResult.ts"
import type { Answer } from "../turn.ts"

export interface Job<R> {
  readonly name: string
  readonly kind: Kind
  /** The call begins only after this. */
  readonly after: Effect.Effect<void> | undefined
  readonly signal: AbortSignal | undefined
  readonly answer: (cancelled: Effect.Effect<void> | undefined) => Effect.Effect<Answer, never, R>
}

/**
 * The result of a call that ended with no answer, because its runtime was disposed or a user's own toolbox was
 * interrupted.
 */
const cutShort = ({ name, kind }: Job<unknown>): ToolResult.Failure =>
  kind === "read"
    ? { ...notRun(""), message: `${name} was cancelled before it finished.` }
    : {
        status: "error",
        error_type: "dangerous_write",
        message:
          `The write ${name} may or may not have happened: it was interrupted. ` +
          "Do not make it another way. A status check or a person must settle it.",
        retryable: false,
        idempotent_safe: false,
        suggested_action: "verify_or_stop"
      }

/**
 * A runtime that is disposed, or cannot be built, has no logger. The log goes to stderr, because stdout may be an MCP
 * transport.
 */
const reportToStderr = (name: string, cause: Cause.Cause<unknown>): Promise<ToolResult.Failure> =>
  reportBug(name, cause, "no").pipe(
    Effect.flip,
    Effect.map(ToolResult.fromError),
    Effect.provideService(References.LogToStderr, true),
    Effect.runPromise
  )

export const answerAsPromise = async <R, E>(
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  job: Job<R>
): Promise<Answer> => {
  const { name, after, signal } = job
  let began = false
  // A call that has begun is asked to stop, and not interrupted from here, so that it can say where its write stands.
  const cancelled = Latch.makeUnsafe()
  const waiting = new AbortController()
  const onAbort = () => (began ? cancelled.openUnsafe() : waiting.abort())

  const begin = Effect.suspend(() => {
    if (signal?.aborted) return Effect.interrupt
    const answer = job.answer(signal && cancelled.await)
    began = true
    return answer
  })
  const inOrder = after ? Effect.andThen(after, begin) : begin

  let exit: Exit.Exit<Answer, E>
  try {
    if (signal?.aborted) onAbort()
    signal?.addEventListener("abort", onAbort)
    exit = await runtime.runPromiseExit(inOrder, { signal: waiting.signal })
    signal?.removeEventListener("abort", onAbort)
  } catch (defect) {
    exit = Exit.die(defect)
  }
  if (Exit.isSuccess(exit)) return exit.value

  const isInterrupted = Cause.hasInterruptsOnly(exit.cause)
  const bug = isInterrupted ? undefined : await reportToStderr(name, exit.cause)
  const result = began && (job.kind === "write" || !bug) ? cutShort(job) : (bug ?? notRun("it was cancelled"))
  return { id: undefined, result, writes: [] }
}
