/** Fills the table of writes with settled records, far faster than the store could. */
import { Effect } from "effect"
import { SqlClient } from "effect/sql"

export const START = 1_700_000_000_000

/** A paid refund as this release stores it. Each `<name>` becomes a value of the row. */
const template = JSON.stringify({
  writeId: "<id>",
  scope: "shop-<shop>",
  tool: "<tool>",
  key: "order-<n>",
  paramsHash: "<id><id>",
  version: "v1",
  idempotencyKey: "<id>-key",
  generation: 0,
  claim: "3b241101-e2bb-4255-8caf-4136c566a962",
  claimedAt: "<at>",
  updatedAt: "<at>",
  state: { _tag: "Applied", result: '{"receipt":"R-<n>"}' },
  audit: [],
  history: [
    { at: "<at>", event: "claimed", idempotencyKey: "<id>-key", labels: { customer: "c-<customer>" } },
    { at: "<at>", event: "succeeded" }
  ],
  labels: { customer: "c-<customer>" },
  summary: "Pay back $42.00 for order <n>"
}).replaceAll('"<at>"', "<at>")

/** There are 50 scopes. One tool was used only for the oldest writes, which is the worst case for the index on time. */
export const insertPaidRefunds = Effect.fnUntraced(function* (count: number, isPostgres: boolean) {
  const sql = yield* SqlClient.SqlClient
  const values = { id: "id", n: "n", at: "at", shop: "n % 50", customer: "n / 4", tool: "tool" }
  const record = Object.entries(values).reduce(
    (text, [name, value]) => `replace(${text}, '<${name}>', CAST(${value} AS TEXT))`,
    `'${template}'`
  )
  const id = isPostgres ? "md5(n::text)" : "lower(hex(randomblob(16)))"
  yield* sql.unsafe(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count}),
    made AS MATERIALIZED (SELECT n, ${id} AS id, ${START} + n AS at,
      CASE WHEN n <= ${count * 0.3} THEN 'credit' ELSE 'refund' END AS tool FROM numbers)
    INSERT INTO effect_triage_writes SELECT id, 'v1', 'Applied', at, at, ${record} FROM made`).unprepared
})
