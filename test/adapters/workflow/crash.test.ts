import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Approvals, Confirmations } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { cli } from "../../cli/support.ts"
import { storeAt } from "../../fixtures/sqlClient.ts"
import { describeOnBoth } from "../../support/postgresAndSqlite.ts"
import type { Runner } from "./fleet.ts"
import { formCluster, numbered, spawnRunner, until } from "./fleet.ts"
import type { Change, Fault } from "./shop.ts"
import { makeShop } from "./shop.ts"

const options = { timeout: 240_000, concurrent: true }

const FORWARD = ["reserve", "charge", "ship"]

const UNDONE = ["reserve", "charge", "refund", "release"]

const stores = (db: string) => Layer.provideMerge(SqlStore.layerApprovals(), storeAt(db))

const pendingIn = (db: string) => Effect.runPromise(Effect.provide(Confirmations.pending(), stores(db)))

const requestsIn = (db: string) => Effect.runPromise(Effect.provide(Approvals.pending(), stores(db)))

const command = async (db: string, ...args: ReadonlyArray<string>) =>
  expect(await cli([...args, "--db", db, "--by", "on-call", "--yes"])).toMatchObject({ code: 0 })

const finish = (runner: Runner, orderId: string) => runner.ask({ do: "finish", workflow: "Order", orderId })

// Most of the time goes on waiting for leases and shard locks to end, so the tests run side by side.
describeOnBoth("Durable runs", ({ dialect, fresh }) => {
  const spawnFleet = Effect.replicateEffect(spawnRunner, dialect === "pg" ? 2 : 1)

  it.live(
    "finishes every order after a kill, and makes no step or undo twice",
    () =>
      Effect.gen(function* () {
        const [shipped, refused] = [numbered("shipped", 12), numbered("refused", 12)]
        const all = [...shipped, ...refused]
        const stopOf = (id: string) => (shipped.includes(id) ? FORWARD : UNDONE).at((all.indexOf(id) % 3) - 3)
        const hanging = new Set<string>()
        let killed = false
        const shop = makeShop(({ step, orderId, from }): Fault | undefined => {
          if (step === "ship" && refused.includes(orderId)) return "refuse"
          if (killed || from !== "runner-0" || step !== stopOf(orderId)) return undefined
          hanging.add(orderId)
          return "hang"
        })
        const setup = { db: yield* Effect.promise(fresh), shop: yield* shop.listen }
        const [victim, other] = [yield* spawnRunner, yield* spawnRunner]

        yield* Effect.promise(async () => {
          await formCluster(dialect === "pg" ? [victim, other] : [victim], setup)
          await victim.ask({ do: "start", workflow: "Order", orderIds: all })
          await until(() => all.every((id) => hanging.has(id) || /ship|release/.test(shop.stepsOf(id).join())))
          await victim.kill()
          killed = true
          shop.answerQueries()
          if (dialect === "sqlite") await other.join({ ...setup, name: "restarted" })

          const endings = await Promise.all(all.map((id) => finish(other, id)))
          expect(hanging.size).toBeGreaterThan(0)
          expect(endings).toEqual([...shipped.map((id) => `ship-${id}`), ...refused.map(() => "business_reject")])
          expect(all.map(shop.stepsOf)).toEqual([...shipped.map(() => FORWARD), ...refused.map(() => UNDONE)])
          for (const { orderId, ...change } of shop.ledger) {
            expect(change).toMatchObject({ scope: "shop-1", labels: { order: orderId } })
          }
          expect(await pendingIn(setup.db)).toEqual([])
        })
      }),
    options
  )

  it.live(
    "stays parked through a restart of every runner, and goes on once a person decides on the command line",
    () =>
      Effect.gen(function* () {
        const faults: Record<string, Fault> = {
          "paid charge 1": "lose-reply",
          "unpaid charge 1": "lose-request",
          "undoing ship 1": "refuse",
          "undoing refund 1": "lose-reply"
        }
        const shop = makeShop(({ orderId, step }, nth) => faults[`${orderId} ${step} ${nth}`])
        const setup = { db: yield* Effect.promise(fresh), shop: yield* shop.listen }
        const [before, after] = [yield* spawnFleet, yield* spawnFleet]
        const ids = ["paid", "unpaid", "undoing"]
        const tickets = ["granted!", "denied!"]

        yield* Effect.promise(async () => {
          const { db } = setup
          await formCluster(before, setup)
          // The write store refuses to run in a transaction, so the caller's must not reach the steps.
          await before[0]!.ask({ do: "start", workflow: "Order", orderIds: ids, inTransaction: true })
          for (const ticket of tickets) before[0]!.ask({ do: "chat", ticket }).catch(() => {})
          await until(() => shop.requests.filter(({ orderId, step }) => faults[`${orderId} ${step} 1`]).length === 4)
          await until(async () => (await pendingIn(db)).length === 3 && (await requestsIn(db)).length === 2, 200)

          // One stops as in a deploy, which must not start an undo. Any other is killed.
          const [code] = await Promise.all(before.map((runner, at) => runner.kill(at === 0 ? "SIGTERM" : "SIGKILL")))
          expect(code).toBe(0)
          await formCluster(after, setup)
          const made = ["reserve", "charge"]
          expect([...ids, ...tickets].map(shop.stepsOf)).toEqual([made, ["reserve"], [...made, "refund"], [], []])

          for (const { writeId, key, tool } of await pendingIn(db)) {
            const applied = ["--applied", "--result", JSON.stringify({ receipt: `${tool}-${key}` })]
            await command(db, "resolve", writeId, ...(key === "unpaid" ? ["--not-applied"] : applied))
          }
          for (const { approvalId, key, scope, labels } of await requestsIn(db)) {
            expect({ scope, ticket: labels["ticket"] }).toEqual({ scope: "shop-1", ticket: key })
            await command(db, key === "granted!" ? "approve" : "deny", approvalId)
          }
          // Nobody has asked the new runners for anything, so they went on by themselves.
          const expected = JSON.stringify([FORWARD, FORWARD, UNDONE, ["refund", "email"]])
          await until(() => JSON.stringify([...ids, "granted!"].map(shop.stepsOf)) === expected)

          const runner = after[0]!
          const endings = await Promise.all(ids.map((id) => finish(runner, id)))
          expect(endings).toEqual(["ship-paid", "ship-unpaid", "business_reject"])
          const answers = await Promise.all(tickets.map((ticket) => runner.ask({ do: "chat", ticket })))
          expect(answers).toEqual(["Refunded granted!.", "No refund for denied!."])
          expect(shop.stepsOf("denied!")).toEqual([])
          expect(shop.ledger.findLast(({ orderId }) => orderId === "granted!")).toMatchObject({
            scope: "shop-1",
            labels: { ticket: "granted!" }
          })
          expect(after.flatMap(({ notes }) => notes).filter(({ point }) => point === "ask 0")).toEqual([])
        })
      }),
    options
  )

  it.live(
    "finishes an agent that is killed at any point, and asks the model nothing that is stored",
    () =>
      Effect.gen(function* () {
        // Two turns of a request, a reply, a call and its result; then a request and the answer.
        const stopping = numbered("ticket", 10)
        const sending: Record<string, string> = { "in-refund": "refund", "in-email": "email" }
        const tickets = [...stopping, ...Object.keys(sending)]
        const hangs = ({ orderId, step, from }: Change) => from === "victim" && sending[orderId] === step
        const shop = makeShop((change) => (hangs(change) ? "hang" : undefined))
        const setup = { db: yield* Effect.promise(fresh), shop: yield* shop.listen }
        const [victim, other] = [yield* spawnRunner, yield* spawnRunner]

        yield* Effect.promise(async () => {
          await victim.join({ ...setup, name: "victim", stops: true })
          for (const ticket of tickets) void victim.ask({ do: "chat", ticket, stopAt: stopping.indexOf(ticket) + 1 })
          await until(() => victim.notes.filter(({ stops }) => stops).length + shop.ledger.filter(hangs).length === 12)
          await victim.kill()
          shop.answerQueries()
          await other.join({ ...setup, name: "other" })

          const answers = await Promise.all(tickets.map((ticket) => other.ask({ do: "chat", ticket })))
          expect(answers).toEqual(tickets.map((ticket) => `Refunded ${ticket}.`))
          expect(tickets.map(shop.stepsOf)).toEqual(tickets.map(() => ["refund", "email"]))
          for (const { orderId, ...change } of shop.ledger) {
            expect(change).toMatchObject({ scope: "shop-1", labels: { ticket: orderId } })
          }
          for (const ticket of tickets) {
            const pointsOf = ({ notes }: Runner) => notes.filter((note) => note.ticket === ticket).map((n) => n.point)
            // A reply is stored before its call begins.
            const stored = pointsOf(victim).filter((point) => point === "ToolCalled").length
            const askedAgain = pointsOf(other).filter(
              (point) => point.startsWith("ask") && Number(point.slice(4)) < stored
            )
            expect({ ticket, askedAgain }).toEqual({ ticket, askedAgain: [] })
          }
        })
      }),
    options
  )
})
