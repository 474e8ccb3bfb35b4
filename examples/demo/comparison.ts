/** The same refunds and the same faults, through an ordinary retry. */
import { Effect } from "effect"
import { HttpBody, HttpClient } from "effect/http"
import type { Payment, Refund } from "../support/bank.ts"
import { startBank } from "../support/bank.ts"
import { bankFault } from "./services.ts"

/** It asks only once for each order, since it is told that the first call worked. */
export const plainRetryLedger = Effect.fnUntraced(function* (refunds: ReadonlyArray<Refund>) {
  const bank = yield* startBank({ fault: bankFault })
  const http = HttpClient.retryTransient(HttpClient.filterStatusOk(yield* HttpClient.HttpClient), { times: 3 })
  for (const refund of refunds) {
    const headers = { "idempotency-key": refund.orderId }
    yield* http.post(`${bank.url}/refunds`, { body: HttpBody.jsonUnsafe(refund), headers })
  }
  return bank.ledger
})

export const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`

export const sumOf = (entries: ReadonlyArray<Refund>): string =>
  dollars(entries.reduce((sum, { cents }) => sum + cents, 0))

const paid = (payments: ReadonlyArray<Payment>) =>
  `${sumOf(payments)} in ${payments.length} payment${payments.length === 1 ? "" : "s"}`

const row = (label: string, ...cells: Array<string>) =>
  console.log(`  ${label.padEnd(8)}${cells.map((cell, n) => cell.padEnd(n === 0 ? 10 : 26)).join("")}`.trimEnd())

export const printLedgers = (owed: ReadonlyArray<Refund>, ...ledgers: Array<ReadonlyArray<Payment>>): void => {
  console.log("\nThe bank's own ledger, beside that of a plain retry on the same faults")
  row("order", "owed", "effect-triage", "plain retry")
  for (const refund of owed) {
    const payments = ledgers.map((ledger) => paid(ledger.filter(({ orderId }) => orderId === refund.orderId)))
    row(refund.orderId, dollars(refund.cents), ...payments)
  }
  row("total", sumOf(owed), ...ledgers.map(paid))
}
