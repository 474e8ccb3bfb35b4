/** What happens after a refund has waited for a person: it is sent, the customer is told, or the customer stops it. */
import { Effect, Layer, Schema } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { KeyValueStore } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { Approvals, Reconciler } from "effect-triage"
import type { Tool } from "effect-triage"
import { refund } from "./tools.ts"

export const Conversation = Schema.Struct({ conversation: Schema.String })

/** Where the chat stores the id of the request that a conversation waits on. */
export const awaitedKey = (conversation: string): string => `awaited/${conversation}`

const endings = {
  granted: undefined,
  sent: "has been paid",
  denied: "was not approved",
  refused: "was refused by the bank",
  withdrawn: "has been stopped",
  expired: "has lapsed. Please ask again"
}

const reconciler = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  yield* sql`CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY, conversation TEXT, text TEXT)`

  /** A callback may be called twice. The primary key keeps its message to one. */
  const tellOnce = (id: string, { conversation }: Tool.Labels, text: string) =>
    conversation
      ? sql`INSERT INTO messages VALUES (${id}, ${conversation}, ${text}) ON CONFLICT DO NOTHING`
      : Effect.void

  return Reconciler.layer({
    tools: [refund],
    interval: "1 second",
    sendApproved: true,
    onApprovalChanged: ({ key, labels }, { id, outcome, replaced }) =>
      endings[outcome] && !replaced ? tellOnce(id, labels, `Your refund of ${key} ${endings[outcome]}.`) : Effect.void
  })
}).pipe(Layer.unwrap)

const messages = Effect.gen(function* () {
  const { conversation } = yield* HttpRouter.schemaPathParams(Conversation)
  const sql = yield* SqlClient.SqlClient
  const rows = yield* sql<{
    text: string
  }>`SELECT text FROM messages WHERE conversation = ${conversation} ORDER BY rowid`
  return HttpServerResponse.text(rows.map(({ text }) => `${text}\n`).join(""))
})

const stop = Effect.gen(function* () {
  const { conversation } = yield* HttpRouter.schemaPathParams(Conversation)
  const approvalId = yield* (yield* KeyValueStore.KeyValueStore).get(awaitedKey(conversation))
  if (approvalId === undefined) return HttpServerResponse.text("No refund is waiting.\n", { status: 404 })
  return yield* Approvals.withdraw(approvalId, { by: "customer", note: "The customer asked to stop it." }).pipe(
    Effect.as(HttpServerResponse.text("Stopped. Nothing was paid.\n")),
    Effect.catchIf(
      ({ code }) => code === "key_conflict",
      () => Effect.succeed(HttpServerResponse.text("Sorry, it is too late to stop it.\n", { status: 409 }))
    )
  )
})

export const followUps = Layer.mergeAll(
  reconciler,
  HttpRouter.add("GET", "/chat/:conversation/messages", messages),
  HttpRouter.add("POST", "/chat/:conversation/stop", stop)
)
