import { Schema } from "effect"
import { Tool } from "effect-triage"
import { FakeRemote, WriteCheck } from "effect-triage/testing"

const Refund = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })

export type Refund = typeof Refund.Type

export type Overrides<R = never> = Partial<Tool.WriteOptions<"refund", Refund, FakeRemote.Receipt, R, R>>

export const params = (n: number): Refund => ({ orderId: `A-${n}`, cents: 4200 })

export const refundOf = <R = never>(options: Overrides<R> & Required<Pick<Overrides<R>, "run">>) =>
  Tool.write<"refund", Refund, FakeRemote.Receipt, R, R>({
    name: "refund",
    description: "Refund an order",
    parameters: Refund,
    success: FakeRemote.Receipt,
    key: ({ orderId }) => orderId,
    ...options
  })

/** Checks a refund tool against a new `FakeRemote`. */
export const checkWith = (
  tool: (remote: FakeRemote.FakeRemote) => Overrides,
  service: FakeRemote.Options = {},
  options: Partial<WriteCheck.Options<Refund>> = {}
) => {
  const remote = FakeRemote.make(service)
  return WriteCheck.report(refundOf({ run: remote.send, ...tool(remote) }), { params, count: remote.count, ...options })
}

/** Each finding as "kind option". */
export const found = ({ findings }: WriteCheck.Report) => findings.map(({ kind, option }) => `${kind} ${option}`)
