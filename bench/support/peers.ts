/** Each peer's ordinary set-up, with this library's defaults: 3 retries, 5 failures in a row, 30 seconds. */
import * as Cockatiel from "cockatiel"
import { Layer, Schedule } from "effect"
import { CircuitBreaker } from "effect/persistence"

export const cockatielRetry = (initialDelay = 1000) =>
  Cockatiel.retry(Cockatiel.handleAll, { maxAttempts: 3, backoff: new Cockatiel.ExponentialBackoff({ initialDelay }) })

export const cockatielBreaker = (halfOpenAfter = 30_000) =>
  Cockatiel.circuitBreaker(Cockatiel.handleAll, { halfOpenAfter, breaker: new Cockatiel.ConsecutiveBreaker(5) })

export const cockatielTimeout = (millis = 30_000) => Cockatiel.timeout(millis, Cockatiel.TimeoutStrategy.Aggressive)

export const stockSchedule = (base = 1000) =>
  Schedule.exponential(base).pipe(Schedule.jittered, Schedule.upTo({ times: 3 }))

export const stockBreaker = (openDuration = 30_000) =>
  CircuitBreaker.layer({ tripPolicy: CircuitBreaker.consecutive(5), openDuration }).pipe(
    Layer.provide(CircuitBreaker.layerStoreMemory())
  )
