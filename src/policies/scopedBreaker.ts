/**
 * Keeps one scope's rate limit from closing a dependency to the others.
 *
 * A scope's `rate_limited` failures count in a circuit of its own, and its other transient failures in the
 * dependency's. A scope's circuit is asked only after this process has seen the scope limited, so most calls pass one.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Ref from "effect/Ref"
import type { TransientError } from "../errors/colours.ts"
import { isTransient } from "../errors/colours.ts"
import { dependencyOf, scopeCircuit } from "./breakerParts.ts"
import type { Service } from "./breakerService.ts"
import type { NamedRefs } from "./namedRefs.ts"
import { makeNamedRefs } from "./namedRefs.ts"

/** After this many successes in a row, a scope's circuit is no longer asked. */
const RECOVERED = 100

/** Kept beside the breaker, and not in it, because a user may supply their own `Breaker.Service`. */
const limitedScopes = new WeakMap<Service, NamedRefs<number>>()

/** The circuits of the scopes that were rate limited, each with its count of successes since then. */
const limitedScopesOf = (breaker: Service): NamedRefs<number> => {
  let limited = limitedScopes.get(breaker)
  if (limited === undefined) limitedScopes.set(breaker, (limited = makeNamedRefs(0)))
  return limited
}

/** Carries a failure through a circuit that must not count it. A breaker counts only a `TransientError`. */
class Uncounted<E> {
  readonly cause: Cause.Cause<E>
  constructor(cause: Cause.Cause<E>) {
    this.cause = cause
  }
}

const isRateLimit = (cause: Cause.Cause<unknown>): boolean =>
  cause.reasons.some((r) => Cause.isFailReason(r) && isTransient(r.error) && r.error.code === "rate_limited")

/** Guards `self` with a circuit that counts only rate limits, or only the other failures. */
const protectFrom = <A, E, R>(rateLimits: boolean, breaker: Service, name: string, self: Effect.Effect<A, E, R>) =>
  Effect.catchCause(
    breaker.protect(
      name,
      Effect.catchCause(self, (cause): Effect.Effect<never, E | Uncounted<E>> =>
        isRateLimit(cause) === rateLimits ? Effect.failCause(cause) : Effect.fail(new Uncounted(cause))
      )
    ),
    (cause) => {
      const error = Cause.squash(cause)
      return Effect.failCause((error instanceof Uncounted ? error.cause : cause) as Cause.Cause<E | TransientError>)
    }
  )

/**
 * Counts a call that began before its scope was watched. If the scope's circuit has opened since then, the call is left
 * out, because the breaker would take it for the probe.
 */
const countLate = (breaker: Service, name: string, exit: Exit.Exit<unknown, unknown>) =>
  Effect.flatMap(breaker.state(name), (state) =>
    state === "closed" ? Effect.ignoreCause(breaker.protect(name, exit)) : Effect.void
  )

/** Starts to watch a scope that was rate limited. `counted` says whether the call went through the scope's circuit. */
const noteRateLimit = Effect.fnUntraced(function* (
  breaker: Service,
  name: string,
  exit: Exit.Exit<unknown, unknown>,
  counted: boolean
) {
  yield* Ref.set(limitedScopesOf(breaker).refOf(name), 0)
  if (!counted) yield* countLate(breaker, name, exit)
})

/** Stops watching a scope once it has recovered. */
const noteSuccess = Effect.fnUntraced(function* (
  breaker: Service,
  name: string,
  exit: Exit.Exit<unknown, unknown>,
  counted: boolean
) {
  const limited = limitedScopesOf(breaker)
  const successes = yield* Ref.getAndUpdate(limited.refOf(name), (count) => count + 1)
  if (!counted) yield* countLate(breaker, name, exit)
  else if (successes >= RECOVERED && (yield* breaker.state(name)) === "closed") limited.forget(name)
})

/** Like `breaker.protect(dependency, self)`, but `rate_limited` counts only against the calls of `scope`. */
export const protectInScope = <A, E, R>(
  breaker: Service,
  dependency: string,
  scope: string,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E | TransientError, R> =>
  scope === ""
    ? breaker.protect(dependency, self)
    : Effect.suspend(() => {
        const name = scopeCircuit(dependency, scope)
        const limited = limitedScopesOf(breaker)
        const counted = limited.has(name)
        const call = protectFrom(false, breaker, dependency, self)
        // The scope's circuit is outside, so that a call which it refuses cannot use up the dependency's probe.
        return Effect.onExitPrimitive(counted ? protectFrom(true, breaker, name, call) : call, (exit) => {
          if (exit._tag === "Success") return limited.has(name) ? noteSuccess(breaker, name, exit, counted) : undefined
          return isRateLimit(exit.cause) ? noteRateLimit(breaker, name, exit, counted) : undefined
        })
      })

/** Lets every scope call the dependency again, also through a breaker whose `reset` knows nothing of scopes. */
export const forgetScopes = (breaker: Service, dependency: string): Effect.Effect<void> =>
  Effect.sync(() => {
    const limited = limitedScopesOf(breaker)
    for (const name of limited.names()) if (dependencyOf(name) === dependency) limited.forget(name)
  })
