import { it as effectIt } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { TestClock } from "effect/testing"
import { IdempotencyStore, ToolError } from "effect-triage"
import { describe, expect, it } from "vitest"
import { makeWaitingList } from "../../src/dashboard/waiting.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { click, describeInBrowser, expectAccessible, follow, see, update } from "./browser.ts"
import { startApp, storesAt } from "./support.ts"

describeOnPostgres("a database that fails", (server) =>
  describeInBrowser("in a browser", (open) => {
    const startOnPostgres = async (readsStaff: boolean) => {
      const url = await server().createDatabase()
      const authorize = async () => ({ name: String((await query(url, "SELECT 'finance' AS name"))[0]!["name"]) })
      return startApp({ stores: storesAt(url), ...(readsStaff && { authorize }) })
    }

    it.each([
      ["the store", false, "The database is not answering", "may or may not have been recorded"],
      ["authorize", true, "Your sign-in could not be checked", "Nothing was recorded, and your form is kept"]
    ])("is reported on each page when %s reads it, and loses no decision", async (_, readsStaff, title, kept) => {
      const app = await startOnPostgres(readsStaff)
      const { writeId } = await app.inDoubt("A-1")
      await app.awaitingApproval("A-2")
      const [overview, form, latecomer] = [await open(app), await open(app), await open(app)]
      await click(overview, "link", "Overview")
      await see(overview, "By tool")
      await follow(form, "A-1")
      await click(form, "link", "It happened")
      await form.getByLabel("Receipt").fill("R-1")
      await form.getByLabel("Note").fill("On the statement")

      await server().crash()
      try {
        await click(form, "button", "Record that it happened")
        await see(form, kept)
        await see(form, "On the statement")
        await expectAccessible(form)
        await follow(latecomer, "A-2")
        await see(latecomer, title)
        await expectAccessible(latecomer)
        await update(overview, `${title}. What you see may be out of date.`)
      } finally {
        await server().restart()
      }
      await update(latecomer, "May it be sent?")
      await update(form, "The dashboard is ready again.")
      await update(overview)
      await overview.getByText("out of date").waitFor({ state: "hidden" })
      await click(form, "button", "Try again")
      await see(form, "Recorded: it happened.")
      expect((await app.record(writeId))?.audit).toMatchObject([{ verdict: "applied", note: "On the statement" }])
    })

    it("does not call a missing right an outage, and still settles what the role may", async () => {
      const owner = await server().createDatabase()
      const seeded = await startApp({ stores: storesAt(owner) })
      await seeded.inDoubt("A-1")
      await query(
        owner,
        `CREATE ROLE clerk LOGIN PASSWORD '${PASSWORD}'; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk`
      )
      const page = await open(await startApp({ stores: storesAt(owner.replace("//triage:", "//clerk:")) }))
      await query(owner, "REVOKE ALL ON effect_triage_writes_approvals FROM clerk")
      await page.reload()
      await see(page, /Requests for approval cannot be read.*permission denied/)
      await follow(page, "A-1")
      await click(page, "link", "It happened")
      await page.getByLabel("Receipt").fill("R-1")

      await query(owner, "REVOKE UPDATE ON effect_triage_writes FROM clerk")
      await click(page, "button", "Record that it happened")
      await see(page, "The database refused this")
      expect(await page.locator("main").innerText()).toMatch(/Waiting will not mend this[^]*permission denied/)
      await query(owner, "GRANT UPDATE ON effect_triage_writes TO clerk")
      await click(page, "button", "Try again")
      await see(page, "Recorded: it happened.")
    })
  })
)

describe("a long inbox", () => {
  const Store = IdempotencyStore.IdempotencyStore

  const longList = Effect.gen(function* () {
    yield* TestClock.setTime(recordOf(9999).claimedAt)
    const store = yield* Store
    for (let n = 0; n < 2000; n++) yield* store.insert(recordOf(n))
    const seen = { readings: 0, isDown: false }
    const list: typeof store.list = (page) => {
      if (page.after === undefined) seen.readings++
      return seen.isDown
        ? Effect.fail(new ToolError.TransientError({ code: "store_unavailable", message: "Down" }))
        : store.list(page)
    }
    const waiting = yield* makeWaitingList
    const count = Effect.map(waiting.read, ({ lists }) => lists.doubts.length).pipe(
      Effect.provideService(Store, { ...store, list, listBounded: undefined })
    )
    return { store, seen, waiting, count }
  })

  effectIt.effect("is read once for many pages, and again in the background", () =>
    Effect.gen(function* () {
      const { store, seen, count } = yield* longList
      expect(yield* Effect.all([count, count, count], { concurrency: 3 })).toEqual([2000, 2000, 2000])
      expect(seen.readings).toBe(1)
      yield* store.insert(recordOf(2000))
      yield* TestClock.adjust("1 second")
      expect(yield* count).toBe(2000)
      yield* TestClock.adjust("1 milli")
      expect([yield* count, seen.readings]).toEqual([2001, 2])
    }).pipe(Effect.provide(IdempotencyStore.layerMemory))
  )

  effectIt.effect("keeps no page waiting long behind a database that hangs", () =>
    Effect.gen(function* () {
      const hanging = { ...(yield* Store), list: () => Effect.never, listBounded: undefined }
      const read = Effect.provideService((yield* makeWaitingList).read, Store, hanging)
      const pages = yield* Effect.forkChild(Effect.replicateEffect(Effect.flip(read), 20, { concurrency: 20 }))
      yield* TestClock.adjust("25 seconds")
      expect(yield* Fiber.join(pages)).toMatchObject(Array.from({ length: 20 }, () => ({ code: "store_unavailable" })))
    }).pipe(Effect.provide(IdempotencyStore.layerMemory))
  )

  effectIt.effect("loses a decided write at once, and does not hide a database that is down", () =>
    Effect.gen(function* () {
      const { seen, waiting, count } = yield* longList
      yield* count
      waiting.remove(idOf(7))
      expect(yield* count).toBe(1999)
      seen.isDown = true
      yield* TestClock.adjust("1 second")
      yield* count
      yield* TestClock.adjust("1 milli")
      expect(yield* Effect.flip(count)).toMatchObject({ code: "store_unavailable" })
    }).pipe(Effect.provide(IdempotencyStore.layerMemory))
  )
})
