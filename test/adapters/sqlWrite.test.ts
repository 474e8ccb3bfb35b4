import { expect, it } from "@effect/vitest"
import { PgClient } from "@effect/sql-pg"
import { Deferred, Effect, Fiber, Layer, Redacted, Schema } from "effect"
import { SqlError } from "effect/sql"
import { Confirmations, IdempotencyStore, Tool, Toolbox, ToolError, Verdict } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { createCredits, creditsGiven, creditTool } from "../fixtures/credit.ts"
import type { Wire } from "../fixtures/relay.ts"
import { startRelay } from "../fixtures/relay.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { countingRefund, order, storeTests } from "../fixtures/storeTests.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"

const credit = { ticket: "T-1", cents: 500 }
const once = [["T-1", 500]]

describeOnBoth("SqlStore.write", ({ fresh }) => {
  const test = storeTests(fresh)

  test("makes its change once for racing callers on two clients, and tells a model of the replay", function* (_, __, db) {
    yield* createCredits
    const tool = creditTool(() => Effect.sleep(20))
    const racers = Effect.replicateEffect(tool.call(credit), 12, { concurrency: 12 })
    const results = yield* Effect.all([racers, Effect.provide(racers, storeAt(db), { local: true })], {
      concurrency: 2
    })
    expect(results.flat()).toEqual(Array(24).fill(500))
    const result = yield* Toolbox.make(tool).execute({ id: "1", name: tool.name, arguments: credit })
    expect(result).toMatchObject({ status: "ok", replayed: true })
    expect(yield* Effect.flip(tool.call({ ...credit, cents: 1 }))).toMatchObject({ code: "key_conflict" })
    expect(yield* creditsGiven).toEqual(once)
  })

  test("leaves no change and no record after a refusal, a bug, a timeout or a broken constraint", function* (_, sql) {
    yield* createCredits
    const refusal = new ToolError.PermanentError({ code: "business_reject", message: "Over the limit." })
    const calls = [
      creditTool(() => Effect.fail(refusal)).call(credit),
      creditTool(() => Effect.die("bug")).call(credit),
      creditTool(() => Effect.never, { timeout: 50, retry: { retries: 0 } }).call(credit),
      creditTool().call({ ...credit, cents: -1 })
    ]
    expect(yield* Effect.forEach(calls, Effect.flip)).toMatchObject(
      ["business_reject", "internal_error", "timeout", "business_reject"].map((code) => ({ code, applied: "no" }))
    )
    expect([yield* creditsGiven, yield* sql`SELECT 1 FROM effect_triage_writes`]).toEqual([[], []])
    expect(yield* creditTool().call(credit)).toBe(500)
  })

  test("runs again after a transient failure, and keeps only the last run", function* () {
    yield* createCredits
    let runs = 0
    const busy = new ToolError.TransientError({ code: "server_error", message: "Busy." })
    yield* creditTool(() => (++runs < 2 ? Effect.fail(busy) : Effect.void), { retry: { base: 1 } }).call(credit)
    expect([runs, yield* creditsGiven]).toEqual([2, once])
  })

  test("finds its own commit when the client reports it as failed", function* (_store, sql) {
    yield* createCredits
    const { withTransaction } = sql
    const lost = new SqlError.SqlError({ reason: new SqlError.ConnectionError({ cause: new Error("Lost") }) })
    const losing: typeof withTransaction = (body) =>
      Effect.andThen(withTransaction(body), () => (Object.assign(sql, { withTransaction }), Effect.fail(lost)))
    Object.assign(sql, { withTransaction: losing })
    const tool = creditTool(undefined, { retry: { retries: 0 } })
    const result = yield* Toolbox.make(tool).execute({ id: "1", name: tool.name, arguments: credit })
    expect(result).toEqual({ status: "ok", result: 500 })
    expect(yield* creditsGiven).toEqual(once)
  })

  test("is refused inside a transaction, and refuses a remote write inside its own", function* (_store, sql) {
    yield* createCredits
    const { sent, refund } = countingRefund()
    const services = yield* Effect.context<Tool.Services<typeof refund>>()
    const nesting = creditTool(() => Effect.orDie(Effect.flip(Effect.provide(refund.call(order), services))))
    expect(yield* Effect.flip(sql.withTransaction(nesting.call(credit)))).toMatchObject({ code: "internal_error" })
    yield* nesting.call(credit)
    expect([sent, yield* creditsGiven]).toEqual([[], once])
  })

  test("is red while it is reopened, and is made again once a person rules it out", function* (_store, sql) {
    yield* createCredits
    yield* creditTool().call(credit)
    const writeId = String((yield* sql`SELECT write_id FROM effect_triage_writes`.values)[0]?.[0])
    yield* Confirmations.reopen({ writeId }, { by: "on-call", note: "The credit was deleted." })
    expect(yield* Effect.flip(creditTool().call(credit))).toMatchObject({ _tag: "DangerousError", writeId })
    yield* sql`DELETE FROM credits`
    yield* Confirmations.resolve((yield* Confirmations.pending())[0]!, Verdict.notApplied, { by: "on-call" })
    yield* creditTool().call(credit)
    expect(yield* creditsGiven).toEqual(once)
  })

  test("is a step of a sequence, which makes it once when it runs again", function* () {
    yield* createCredits
    const closed = new ToolError.PermanentError({ code: "business_reject", message: "The ticket is closed." })
    const { name, description, parameters, success, call } = creditTool()
    const run = (params: typeof credit) => Effect.andThen(call(params), Effect.fail(closed))
    const sequence = Tool.sequence({ name: "credit_and_close", description, parameters, success, run })
    const failure = { applied: "maybe", partialResult: { steps_made: [{ tool: name }] } }
    expect(yield* Effect.replicateEffect(Effect.flip(sequence.call(credit)), 2)).toMatchObject([failure, failure])
    expect(yield* creditsGiven).toEqual(once)
  })

  test("is waited for by Tool.drain, which refuses the next", function* () {
    yield* createCredits
    const begun = yield* Deferred.make<void>()
    const slow = creditTool(() => Effect.andThen(Deferred.succeed(begun, undefined), Effect.sleep(30)))
    const call = yield* Effect.forkChild(slow.call(credit))
    yield* Deferred.await(begun)
    expect(yield* Tool.drain("30 seconds")).toBe(0)
    expect(yield* Effect.flip(slow.call({ ...credit, ticket: "T-2" }))).toMatchObject({ code: "store_unavailable" })
    expect([yield* Fiber.join(call), yield* creditsGiven]).toEqual([500, once])
  })
})

describeOnPostgres("SqlStore.write", (server) => {
  /** Prepared statements would hide the word COMMIT from the relay. */
  const throughRelay = (body: (wire: Wire) => Effect.gen.Return<void, unknown, IdempotencyStore.IdempotencyStore>) =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(() => server().createDatabase())
      yield* Effect.provide(createCredits, storeAt(db))
      const { wire, url } = yield* startRelay(db)
      const store = Layer.provide(SqlStore.layer(), PgClient.layer({ url: Redacted.make(url), prepare: false }))
      yield* Effect.provide(
        Effect.ensuring(
          Effect.gen(() => body(wire)),
          Effect.sync(wire.restore)
        ),
        store
      )
      expect(yield* Effect.provide(creditsGiven, storeAt(db))).toEqual(once)
    })

  const atFirstCommit = (wire: Wire, fate: () => ReturnType<Wire["onRequest"]>) => {
    wire.onRequest = (bytes) => (bytes.includes("COMMIT") ? ((wire.onRequest = () => undefined), fate()) : undefined)
  }

  it.live.each([
    { fate: "lose it", runs: 2 },
    { fate: "lose its reply", runs: 1 },
    { fate: "silence", runs: 1 }
  ] as const)("succeeds once when the network's answer to its commit is to $fate", ({ fate, runs }) =>
    throughRelay(function* (wire) {
      let count = 0
      atFirstCommit(wire, () => fate)
      const tool = creditTool(() => Effect.sync(() => count++), { timeout: fate === "silence" ? 2000 : undefined })
      expect([yield* tool.call(credit), count]).toEqual([500, runs])
    })
  )

  it.live("says that it may have happened when the server stays out of reach, and replays later", () =>
    throughRelay(function* (wire) {
      atFirstCommit(wire, () => {
        wire.refuses = true
        wire.onRequest = () => "lose it"
        return "lose its reply"
      })
      const tool = creditTool(undefined, { retry: { retries: 0 } })
      expect(yield* Effect.flip(tool.call(credit))).toMatchObject({ _tag: "TransientError", applied: "maybe" })
      wire.onRequest = () => undefined
      wire.restore()
      expect(yield* Effect.retry(tool.call(credit), { times: 3 })).toBe(500)
    })
  )

  storeTests(() => server().createDatabase())("says why when run goes on after a failed statement", function* () {
    yield* createCredits
    const error = yield* Effect.flip(creditTool((sql) => Effect.ignore(sql`SELECT 1 / 0`)).call(credit))
    expect(error).toMatchObject({ code: "internal_error", message: expect.stringContaining("sql.withTransaction") })
    yield* creditTool((sql) => Effect.ignore(sql.withTransaction(sql`SELECT 1 / 0`))).call(credit)
    expect(yield* creditsGiven).toEqual(once)
  })
})

it.effect("SqlStore.write refuses any other store, and runs nothing", () =>
  Effect.map(Effect.flip(Effect.provide(creditTool().call(credit), IdempotencyStore.layerMemory)), (error) => {
    expect(error).toMatchObject({ applied: "no", message: expect.stringContaining("needs SqlStore.layer()") })
  })
)

it("SqlStore.write throws for a guard that it would not apply", () => {
  const options = {
    name: "credit",
    description: "",
    parameters: Schema.Void,
    success: Schema.Void,
    verify: () => Effect.void
  }
  expect(() => SqlStore.write({ ...options, key: () => "a", run: () => Effect.void })).toThrow("verify")
})
