/** The kinds of write. A new kind is one more row of `kinds`. */
import { Effect, Schema } from "effect"
import { Tool } from "effect-triage"
import type { Approvals, Breaker, IdempotencyStore, ToolError } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import type { Bank } from "./bank.ts"
import { Order, RECEIPT } from "./bank.ts"
import type { Lacks } from "./traits.ts"

export type Needs = Breaker.Breaker | IdempotencyStore.IdempotencyStore | Approvals.Approvals

export type Write = Tool.Tool<"write", string, Order, string, ToolError.ToolError, Needs>

/** The options that every kind of write takes. */
export interface Gates {
  readonly check?: (order: Order) => Effect.Effect<boolean>
  readonly needsApproval?: boolean
  readonly maxOccurrences?: number
  readonly spendingLimits?: ReadonlyArray<Tool.SpendingLimit<Order>>
  readonly summary?: (order: Order) => string
}

export interface Kind {
  readonly name: string
  readonly make: (bank: Bank, name: string, gates: Gates) => Write
  readonly lacks: Lacks
  /** Why the kind has cells only for the rules in which its own requests fail. */
  readonly onlyWhenRequestsFail?: string
  /** Its ledger is a table, so its cells run on SQLite. The others run on the memory store. */
  readonly needsDatabase?: boolean
}

export const SETTLE_AFTER = 5000

export const described = (name: string) => ({ name, description: name, parameters: Order, success: Schema.String })

/** One quick retry is enough to show what a retry does. */
const retry = { retries: 1, base: 200, jitter: "none" } as const

export const key = ({ orderId }: Order) => orderId

const remoteWrite =
  (options: { readonly verifies?: boolean; readonly resend?: "not-applied" | "same-key" }): Kind["make"] =>
  (bank, name, gates) =>
    Tool.write({
      ...described(name),
      ...gates,
      key,
      retry,
      resend: options.resend,
      verifyFor: 300,
      ...(options.verifies && { verify: bank.verify, settleAfter: SETTLE_AFTER }),
      run: bank.send(name, { honoursKeys: options.resend === "same-key" })
    })

export const plainWrite = remoteWrite({})

export const verifiedWrite = remoteWrite({ verifies: true })

const sendsOnce = { retries: "Without resend, a call sends its write once." }

const replays = { repeats: "A second call for the same key is a replay." }

const variant = { onlyWhenRequestsFail: "Until a request fails, it runs exactly the code of the plain Tool.write." }

export const kinds: ReadonlyArray<Kind> = [
  { name: "Tool.write", make: plainWrite, lacks: { ...replays, ...sendsOnce, verify: "It has no verify." } },
  { name: "Tool.write with verify", make: verifiedWrite, ...variant, lacks: { ...replays, ...sendsOnce } },
  {
    name: "Tool.write with resend not-applied",
    make: remoteWrite({ verifies: true, resend: "not-applied" }),
    ...variant,
    lacks: replays
  },
  {
    name: "Tool.write with resend same-key",
    make: remoteWrite({ verifies: true, resend: "same-key" }),
    ...variant,
    lacks: replays
  },
  {
    name: "SqlStore.write",
    make: (bank, name, gates) => SqlStore.write({ ...described(name), ...gates, key, retry, run: bank.insert(name) }),
    needsDatabase: true,
    lacks: {
      ...replays,
      remote: "It sends no request.",
      doubt: "Its change and its record commit together.",
      verify: "Its record is the proof, so it has no verify."
    }
  },
  {
    name: "Tool.idempotent",
    make: (bank, name, gates) =>
      Tool.idempotent({
        ...described(name),
        ...gates,
        retry,
        run: (order, context) => Effect.as(bank.send(name)(order, context), RECEIPT)
      }),
    lacks: {
      key: "Every call is sent, and only its parameters tell it from another.",
      doubt: "It is safe to send again, so it is never in doubt.",
      verify: "It is sent again instead.",
      occurrences: "Every call is a new change."
    }
  },
  {
    name: "a sequence",
    make: (bank, name, gates) => Tool.sequence({ ...described(name), run: verifiedWrite(bank, name, gates).call }),
    lacks: {
      ...replays,
      ...sendsOnce,
      occurrences: "A sequence takes no occurrence. Its code chooses those of its steps.",
      ownCall: "Only the sequence's own code can go on with its steps."
    }
  },
  {
    name: "a wrapper",
    make: (bank, name, gates) => {
      const inner = verifiedWrite(bank, name, gates)
      return { ...inner, call: (order) => Effect.andThen(Effect.yieldNow, inner.call(order)) }
    },
    lacks: { ...replays, ...sendsOnce }
  }
]
