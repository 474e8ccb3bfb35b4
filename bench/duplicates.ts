/** Duplicate payments in 1,000 refunds, on the same faults for every client. */
import { wrap } from "cockatiel"
import { Effect } from "effect"
import { FetchHttpClient, HttpBody, HttpClient } from "effect/http"
import type { Client, Report } from "../test/support/transfers.ts"
import { runTransfers, TIMEOUT, triageClient } from "../test/support/transfers.ts"
import { cockatielRetry, cockatielTimeout, stockSchedule } from "./support/peers.ts"

const reported = Effect.match({ onSuccess: (): Report => "done", onFailure: (): Report => "failed" })

// The peers send a stable key too, which saves them wherever the bank honours it.
const cockatiel: Client = (bank) => {
  const policy = wrap(cockatielRetry(20), cockatielTimeout(TIMEOUT))
  return Effect.succeed((refund) =>
    reported(Effect.tryPromise(() => policy.execute(({ signal }) => bank.refund(refund, refund.orderId, signal))))
  )
}

const retryTransient: Client = (bank) =>
  Effect.gen(function* () {
    const client = (yield* HttpClient.HttpClient).pipe(
      HttpClient.filterStatusOk,
      HttpClient.transformResponse(Effect.timeout(TIMEOUT)),
      HttpClient.retryTransient({ schedule: stockSchedule(20) })
    )
    return (refund: { orderId: string }) => {
      const request = { body: HttpBody.jsonUnsafe(refund), headers: { "idempotency-key": refund.orderId } }
      return reported(Effect.flatMap(client.post(`${bank.url}/refunds`, request), (response) => response.json))
    }
  }).pipe(Effect.provide(FetchHttpClient.layer))

const clients = {
  "effect-triage": triageClient({ settleAfter: "2 seconds" }),
  cockatiel,
  "HttpClient.retryTransient": retryTransient
}

for (const honoursKeys of [false, true]) {
  const rows: Record<string, unknown> = {}
  for (const [name, client] of Object.entries(clients)) {
    rows[name] = await Effect.runPromise(runTransfers(client, honoursKeys))
  }
  console.log(`A bank that ${honoursKeys ? "honours" : "ignores"} idempotency keys`)
  console.table(rows)
}
