/** The other side of every write. It keeps the true ledger, and makes a change again each time that it is asked to. */
import { Clock, Effect, Option, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { Classify, PermanentError, Tool, TransientError, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"

export const Order = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })

export type Order = typeof Order.Type

/**
 * What becomes of one request. With a hidden send, a client's first request lands, its reply is lost, and the client's
 * own retry is refused. `inferred-401` looks the same, and hides nothing. With `start-job`, nothing lands until the test calls `finishJob`.
 */
export type Fault =
  | "refuse"
  | "busy"
  | "lose-reply"
  | "lose-request"
  | "hidden-429"
  | "hidden-401"
  | "inferred-401"
  | "start-job"

export interface Request extends Order {
  readonly tool: string
  readonly writeId: string
  readonly idempotencyKey: string
  /** Its place among all requests, from 0. */
  readonly number: number
}

interface Context {
  readonly writeId: string
  readonly idempotencyKey: string
}

export const RECEIPT = "R-1"

const unauthorized = () => Classify.error(Object.assign(new Error("The token has expired"), { status: 401 }))

const refusals: Partial<Record<Fault, () => ToolError.Classified>> = {
  refuse: () => new PermanentError({ code: "business_reject", message: "The bank refuses." }),
  busy: () => new TransientError({ code: "rate_limited", applied: "no", message: "The bank is busy." }),
  "lose-reply": () => new TransientError({ code: "network", message: "The connection was reset." }),
  "lose-request": () => new TransientError({ code: "network", message: "The connection was reset." }),
  "hidden-429": () => Classify.error(Object.assign(new Error("Too many requests"), { status: 429 })),
  "hidden-401": unauthorized,
  "inferred-401": unauthorized
}

const landings: ReadonlyArray<Fault | undefined> = [undefined, "lose-reply", "hidden-429", "hidden-401"]

export const makeBank = () => {
  const requests: Array<Request> = []
  const landed: Array<Request & { readonly at: number }> = []
  const plans = new Map<string, Array<Fault>>()
  /** How status checks go. `meanwhile` runs once, after the next check has begun and before it is answered. */
  const status = { isDown: false, lag: 0, meanwhile: Effect.void }

  const receive = (tool: string, order: Order, { writeId, idempotencyKey }: Context) => {
    const request = { ...order, tool, writeId, idempotencyKey, number: requests.length }
    requests.push(request)
    const fault = plans.get(tool)?.shift()
    return { request, fault, refusal: fault && refusals[fault]?.() }
  }
  const land = (request: Request) => Effect.map(Clock.currentTimeMillis, (at) => void landed.push({ ...request, at }))

  const send = (tool: string, { honoursKeys = false } = {}) =>
    Effect.fnUntraced(function* (order: Order, context: Context) {
      const { request, fault, refusal } = receive(tool, order, context)
      const isKnown = honoursKeys && landed.some(({ idempotencyKey }) => idempotencyKey === request.idempotencyKey)
      if (landings.includes(fault) && !isKnown) yield* land(request)
      if (refusal) return yield* refusal
      return fault === "start-job" ? Tool.accepted(`job-${request.number}`) : RECEIPT
    })

  /** The row is inserted before any refusal, so only a rollback keeps it out of the ledger. */
  const insert = (tool: string) =>
    Effect.fnUntraced(function* (order: Order, context: Context & { readonly sql: SqlClient.SqlClient }) {
      const { request, refusal } = receive(tool, order, context)
      yield* context.sql`INSERT INTO ledger VALUES (${request.number})`
      return refusal ? yield* refusal : RECEIPT
    })

  const verify = Effect.fnUntraced(function* (_order: Order, { idempotencyKey }: Context) {
    if (status.isDown) return yield* new TransientError({ code: "server_error", message: "Status checks are down." })
    const { meanwhile } = status
    status.meanwhile = Effect.void
    yield* meanwhile
    const now = yield* Clock.currentTimeMillis
    const isShown = landed.some((entry) => entry.idempotencyKey === idempotencyKey && entry.at + status.lag <= now)
    return isShown ? Verdict.applied(RECEIPT) : Verdict.absent
  })

  const inserted = Effect.flatMap(Effect.serviceOption(SqlClient.SqlClient), (sql) =>
    Option.isSome(sql) ? Effect.orDie(sql.value<{ number: number }>`SELECT number FROM ledger`) : Effect.succeed([])
  )
  /** Each change that took effect, as in "refund A 100", in the order of their requests. */
  const ledger = Effect.map(inserted, (rows) =>
    [...landed, ...rows.map(({ number }) => requests[number]!)]
      .sort((left, right) => left.number - right.number)
      .map(({ tool, orderId, cents }) => `${tool} ${orderId} ${cents}`)
  )

  /** Sets what becomes of a tool's next requests. Those after them succeed. */
  const plan = (tool: string, ...faults: Array<Fault>) => void plans.set(tool, faults)
  return { requests: requests as ReadonlyArray<Request>, status, plan, send, insert, verify, finishJob: land, ledger }
}

export type Bank = ReturnType<typeof makeBank>

/** More than any one call retries, so that the call fails whatever its kind. */
export const always = (fault: Fault): Array<Fault> => Array.from({ length: 50 }, () => fault)
