/**
 * Simulated time, and processes that run on it. Unlike `TestClock`, it can stop a process dead, so that not even a
 * finalizer runs, and it needs no tick of the event loop to move on.
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Scheduler from "effect/Scheduler"
import * as Supervisor from "effect/Supervisor"

type Task = () => void

export interface Process {
  /** The Clock, Scheduler and Supervisor that put a fiber in this process. */
  readonly context: Context.Context<never>
  /** Runs a task inside the process: not during a stall, and never after a crash. */
  readonly deliver: (task: Task) => void
  readonly crash: () => void
  readonly crashed: () => boolean
  /** Nothing in the process runs for this long. What falls due meanwhile runs afterwards, in order. */
  readonly stall: (millis: number) => void
  /** The fibers that have not ended, and the timers that have neither fired nor been cancelled. */
  readonly leftovers: () => { readonly fibers: number; readonly timers: number }
}

export interface Simulator {
  readonly now: () => number
  /** Runs a task outside every process, and gives a way to cancel it. Tasks due together run in the order given. */
  readonly after: (millis: number, task: Task) => Task
  /** The process's clock is ahead of true time by `skew` milliseconds. */
  readonly spawn: (skew?: number) => Process
  /** Runs everything that can run without time passing. */
  readonly drain: () => void
  /** Moves to the next timer and fires it, or says that there is none. */
  readonly advance: () => boolean
  /** Set once the steps have run out. From then on nothing runs, and `advance` says that there is no timer. */
  readonly exhausted: () => boolean
}

const makeClock = (now: () => number, sleep: (millis: number) => Effect.Effect<void>): Clock.Clock => {
  const nanos = () => BigInt(Math.floor(now())) * 1_000_000n
  return {
    currentTimeMillisUnsafe: now,
    currentTimeMillis: Effect.sync(now),
    currentTimeNanosUnsafe: nanos,
    currentTimeNanos: Effect.sync(nanos),
    monotonicTimeNanosUnsafe: nanos,
    monotonicTimeNanos: Effect.sync(nanos),
    sleep: (duration) => {
      const millis = Duration.toMillis(duration)
      return millis <= 0 ? Effect.yieldNow : millis === Infinity ? Effect.never : sleep(millis)
    }
  }
}

/**
 * `start` is in epoch milliseconds. `onActivity` is told whenever a fiber wakes, ends or queues a task. A step is one
 * operation of a fiber or one timer, so `maxSteps` also ends a loop that never lets time pass.
 */
export const makeSimulator = (start: number, onActivity?: Task, maxSteps = 50_000_000): Simulator => {
  let now = start
  let steps = 0
  const exhausted = (): boolean => steps > maxSteps
  let ready: Array<Task> = []
  // The next to fire is last.
  const timers: Array<{ readonly at: number; readonly task: Task }> = []

  const after = (millis: number, task: Task): Task => {
    const timer = { at: now + millis, task }
    timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer)
    return () => {
      const index = timers.lastIndexOf(timer)
      if (index !== -1) timers.splice(index, 1)
    }
  }

  const drain = (): void => {
    while (ready.length > 0) {
      const batch = ready
      ready = []
      for (const task of batch) task()
    }
  }

  const spawn = (skew = 0): Process => {
    let crashed = false
    let stalledUntil = -Infinity
    let fibers = 0
    const sleeps = new Set<Task>()

    const deliver = (task: Task): void => {
      if (crashed || exhausted()) return
      if (now < stalledUntil) after(stalledUntil - now, () => deliver(task))
      else task()
    }

    const sleep = (millis: number) =>
      Effect.callback<void>(
        (resume) => {
          const cancel: Task = after(millis, () => {
            sleeps.delete(cancel)
            deliver(() => resume(Effect.void))
          })
          sleeps.add(cancel)
          return Effect.sync(() => {
            sleeps.delete(cancel)
            cancel()
          })
        },
        { blockedOn: timers }
      )

    const dispatcher: Scheduler.SchedulerDispatcher = {
      scheduleTask: (task) => {
        ready.push(() => deliver(task))
        onActivity?.()
      },
      flush: drain
    }
    const supervisor: Supervisor.Supervisor = {
      onStart: () => {
        fibers++
      },
      onEnd: () => {
        fibers--
        onActivity?.()
      },
      onBlock: () => {},
      onUnblock: () => onActivity?.()
    }

    return {
      context: Context.make(
        Clock.Clock,
        makeClock(() => now + skew, sleep)
      ).pipe(
        // A fiber that something wakes after a crash yields at once, to a dispatcher that drops it.
        Context.add(Scheduler.Scheduler, {
          executionMode: "async",
          shouldYield: () => crashed || ++steps > maxSteps,
          makeDispatcher: () => dispatcher
        }),
        Context.add(Supervisor.Supervisor, supervisor)
      ),
      deliver,
      crash: () => void (crashed = true),
      crashed: () => crashed,
      stall: (millis) => void (stalledUntil = Math.max(stalledUntil, now + millis)),
      leftovers: () => ({ fibers, timers: sleeps.size })
    }
  }

  return {
    now: () => now,
    after,
    spawn,
    drain,
    advance: () => {
      const next = timers.pop()
      if (next === undefined || ++steps > maxSteps) return false
      now = next.at
      next.task()
      return true
    },
    exhausted
  }
}
