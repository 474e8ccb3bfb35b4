/** The shop's tools, as one process defines them. A deploy changes their code. */
import { Context, Effect, Schema } from "effect"
import { Tool } from "effect-triage"
import type { ToolError } from "effect-triage"
import type { Host, World } from "../world.ts"
import type { Bank } from "./bank.ts"
import type { Visit, Wait } from "./facts.ts"
import type { Change, Plan } from "./plan.ts"
import type { Stores } from "./stores.ts"

/** The parts of the shop that its tools use. */
export interface Surroundings {
  readonly world: World<Plan>
  readonly bank: Bank
  readonly stores: Stores
  /** Notes that a caller waits for this approval, if there is one. */
  readonly noteWait: (visit: Visit | undefined, approvalId: string | undefined, more?: Partial<Wait>) => void
}

/** The visit that a fiber works for. It labels requests, and the library never sees it. */
export const CurrentVisit = Context.Reference<Visit | undefined>("simulation/Visit", { defaultValue: () => undefined })

export const LIMIT_NAME = "goodwill"

const fields = { orderId: Schema.String, cents: Schema.Int, stamp: Schema.optionalKey(Schema.Int) }
const Order = Schema.Struct(fields)
const OrderWithChannel = Schema.Struct({ ...fields, channel: Schema.String })
const Receipt = Schema.Struct({ receipt: Schema.String })
const ReceiptWithFee = Schema.Struct({ receipt: Schema.String, fee: Schema.Int })

export type Order = typeof Order.Type

/** Defining a tool is the dearest part of a boot, and most processes need only a few. */
export const lazy = <A>(make: () => A): (() => A) => {
  let made: A | undefined
  return () => (made ??= make())
}

const waitsForPerson = (error: ToolError.ToolError) =>
  error._tag === "DangerousError" || error.code === "approval_required"

export type Tools = ReturnType<typeof defineTools>

/** `change` is what this process's code has that the first deploy did not. */
export const defineTools = ({ world, bank, stores, noteWait }: Surroundings, host: Host, change: Change) => {
  const { scenario: plan, dice } = world
  const hasRule = change === "adds the rule" || (plan.hasRule && change !== "drops the rule")
  const spendingLimits = plan.limit && [{ ...plan.limit, name: LIMIT_NAME, amount: ({ cents }: Order) => cents }]

  const basics = <const Name extends string>(name: Name, needsApproval = false) => ({
    name,
    description: name,
    parameters: Order,
    success: Receipt,
    timeout: plan.tool.timeout,
    retry: plan.tool.retry,
    needsApproval,
    summary: ({ orderId }: Order) => `${name} ${orderId}`,
    run: ({ orderId, cents, stamp }: Order, { idempotencyKey, occurrence, writeId }: Tool.RunContext) =>
      Effect.withFiber((fiber) => {
        const scope = plan.errands.find(({ order }) => order === orderId)?.scope ?? ""
        const about = { tool: name, order: orderId, occurrence, scope, cents, stamp, idempotencyKey, needsApproval }
        return bank.send(host, { ...about, visit: fiber.getRef(CurrentVisit), claim: stores.claimOf(writeId) })
      })
  })
  const keyed = <const Name extends string>(name: Name, needsApproval = false) => ({
    ...basics(name, needsApproval),
    ...plan.tool,
    key: ({ orderId }: Order) => orderId,
    verify: plan.verifies
      ? ({ orderId: order }: Order, { idempotencyKey, occurrence }: Tool.VerifyContext) =>
          bank.verify(host, { tool: name, order, occurrence }, idempotencyKey)
      : undefined
  })
  const write = <const Name extends string>(name: Name) => lazy(() => Tool.write(keyed(name)))

  const refund = lazy(() => Tool.write({ ...keyed("refund", hasRule), spendingLimits }))
  const credit = lazy(() => Tool.write({ ...keyed("credit"), spendingLimits }))
  const replacement = write("replacement")
  const restock = write("restock")
  const charge = lazy(() =>
    Tool.write({
      ...keyed("charge", hasRule),
      parameters: (change === "adds a parameter" ? OrderWithChannel : Order) as Schema.Codec<Order>,
      success: (change === "adds a result field" ? ReceiptWithFee : Receipt) as Schema.Codec<typeof Receipt.Type>,
      maxOccurrences: 2
    })
  )
  const inStock = lazy(() =>
    Tool.read({
      name: "in_stock",
      description: "Gives another answer each time",
      parameters: Order,
      success: Schema.Boolean,
      run: () => Effect.sync(() => dice.chance(0.5))
    })
  )

  const sequence = <R>(name: string, run: (order: Order) => Effect.Effect<unknown, ToolError.ToolError, R>) =>
    lazy(() =>
      Tool.sequence({
        name,
        description: name,
        parameters: Order,
        success: Schema.String,
        ...(plan.hasKeys && { key: ({ orderId }: Order) => orderId }),
        run: (order) => Effect.as(run(order), "done")
      })
    )
  const wrapper = <R>(name: string, onHold: (order: Order) => Effect.Effect<{ receipt: string }, never, R>) =>
    lazy(() => ({
      ...refund(),
      name,
      call: (order: Order) =>
        Effect.catchIf(refund().call(order), waitsForPerson, (error) =>
          CurrentVisit.use((visit) => {
            if (error._tag === "PermanentError") noteWait(visit, error.approvalId)
            return onHold(order)
          })
        )
    }))
  const pretend = Effect.succeed({ receipt: "none" })

  return {
    refund,
    credit,
    replacement,
    restock,
    charge,
    email: write("email"),
    ship: write("ship"),
    chargeback: write("chargeback"),
    close: lazy(() => Tool.idempotent(basics("close", hasRule))),
    reopen: lazy(() => Tool.idempotent(basics("reopen"))),
    refund_quietly: wrapper("refund_quietly", () => pretend),
    refund_or_divert: wrapper("refund_or_divert", (order) => Effect.catch(credit().call(order), () => pretend)),
    compensate: sequence("compensate", (order) => Effect.catch(refund().call(order), () => credit().call(order))),
    replace_or_refund: sequence("replace_or_refund", (order) =>
      Effect.flatMap(inStock().call(order), (isThere) => (isThere ? replacement().call(order) : refund().call(order)))
    ),
    cancel_order: sequence("cancel_order", (order) => Effect.andThen(restock().call(order), refund().call(order))),
    cancel_at_once: sequence("cancel_at_once", (order) =>
      Effect.all([restock().call(order), refund().call(order)], { concurrency: 2 })
    )
  }
}
