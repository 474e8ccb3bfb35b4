/** The Activity page, its CSV file and the search. */
import { readFile } from "node:fs/promises"
import { Effect, Layer } from "effect"
import { Approvals, IdempotencyStore } from "effect-triage"
import type { Page } from "playwright-core"
import { describe, expect, it } from "vitest"
import { csvCell } from "../../src/dashboard/csv.ts"
import { MOST_EXPORTED } from "../../src/dashboard/pages/activity.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { click, describeInBrowser, expectAccessible, follow, keysIn, PHONE, see, tabTo } from "./browser.ts"
import { startApp, storesAt } from "./support.ts"

const paid = (n: number, changes: Parameters<typeof recordOf>[1] = {}) =>
  recordOf(n, { scope: "shop-1", state: { _tag: "Applied", result: "null" }, ...changes })

/** The memory stores, with some members of the store of writes replaced. */
const storesWith = (change: (store: IdempotencyStore.Service) => Partial<IdempotencyStore.Service>) => {
  const Store = IdempotencyStore.IdempotencyStore
  const changed = Layer.effect(
    Store,
    Store.useSync((store) => ({ ...store, ...change(store) }))
  )
  return Layer.merge(Layer.provide(changed, IdempotencyStore.layerMemory), Approvals.layerMemory)
}

const search = async (page: Page, text: string) => {
  await page.getByRole("searchbox").fill(text)
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")])
  return keysIn(page, "lists")
}

describeInBrowser("Activity and the search, in a browser", (open) => {
  it("lists every write, latest first, by tenant, tool, status, label and the reader's own days", async () => {
    const app = await startApp()
    // In Tokyo, the first of these times is still 2 December and the second is 3 December.
    const [before, after] = ["2026-12-02T14:59:59Z", "2026-12-02T15:00:00Z"].map(Date.parse) as [number, number]
    await app.insert(
      paid(1, { claimedAt: before, summary: "Refund $649.00", labels: { customer: "cus_7" }, approvedBy: "finance" }),
      paid(2, { claimedAt: after, tool: "credit", scope: "shop-2" }),
      recordOf(3, { claimedAt: after + 86_399_999 }),
      paid(4, { claimedAt: after + 86_400_000, idempotent: true, state: { _tag: "NotApplied", mayHaveLanded: true } })
    )
    const page = await open(app, { timezoneId: "Asia/Tokyo" })
    await click(page, "link", "Activity")
    await see(page, "Latest first.")
    expect(await keysIn(page, "writes")).toEqual(["order-4", "order-3", "order-2", "order-1"])
    const dates = page.locator("#writes td.figure")
    expect(await dates.evaluateAll((cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth))).toEqual([])
    expect(await page.locator("#writes tbody").innerText()).toMatch(
      /Unconfirmed[^]*In doubt[^]*Refund \$649\.00\s+order-1[^]*customer=cus_7[^]*Happened\s+Approved by finance/
    )
    await expectAccessible(page)

    const filter = async (fields: Record<string, string>) => {
      await page.goto(`${app.url}/activity`)
      for (const [label, value] of Object.entries(fields)) {
        const control = page.getByLabel(label, { exact: true })
        await (label === "Status" ? control.selectOption({ label: value }) : control.fill(value))
      }
      await Promise.all([page.waitForEvent("load"), click(page, "button", "Filter")])
      return keysIn(page, "lists")
    }
    expect(await filter({ Tenant: "(none)" })).toEqual(["order-3"])
    expect(await filter({ Tool: "credit", Tenant: "shop-2" })).toEqual(["order-2"])
    expect(await filter({ "First day": "2026-12-03", "Last day": "2026-12-03" })).toEqual(["order-3", "order-2"])
    expect(await filter({ Label: "cus_7", "First day": "2026-12-03", "Last day": "2026-12-01" })).toEqual([])
    expect(await page.locator(".problem").count()).toBe(2)
    expect(await filter({ Status: "Happened", Label: "customer=cus_7" })).toEqual(["order-1"])

    await follow(page, "order-1")
    await page.getByRole("heading", { level: 1, name: "Refund $649.00" }).waitFor()
    await page.locator("main").getByRole("link", { name: "Activity" }).click()
    await page.waitForURL(/label=customer/)
  })

  it("pages on a phone, and downloads all of a person's own writes by keyboard", async () => {
    const app = await startApp()
    await app.insert(
      ...Array.from({ length: 1100 }, (_, n) => paid(n, { summary: "=1+1" })),
      paid(1100, { scope: "shop-2" })
    )
    const page = await open(app, { ...PHONE, who: "shop-1", colorScheme: "dark" })
    await page.goto(`${app.url}/activity?status=applied`)
    const first = await keysIn(page, "writes")
    await expectAccessible(page)
    await Promise.all([page.waitForEvent("load"), click(page, "link", "Older")])
    expect([...first, ...(await keysIn(page, "writes"))]).toEqual(
      Array.from({ length: 100 }, (_, n) => `order-${1099 - n}`)
    )

    await page.getByRole("searchbox").focus()
    await tabTo(page, "download")
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")])
    const [header, ...lines] = (await readFile(await download.path(), "utf8")).trimEnd().split("\r\n")
    expect(download.suggestedFilename()).toMatch(/^activity-\d{4}-\d\d-\d\d\.csv$/)
    expect(header).toMatch(/^\uFEFFclaimed_at,status,summary,tenant,tool,key,/)
    expect(new Set(lines).size).toBe(1100)
    expect(lines[0]).toContain(`"2023-11-14T22:13:21.099Z","applied","'=1+1","shop-1","refund","order-1099"`)
  })

  it("finds the paid refund and the waiting credit of an order, however it is written", async () => {
    const app = await startApp()
    const { writeId } = await app.call("refund", "order-8850", { shop: "shop-3" })
    await app.call("credit", "order-8850", { cents: 9000 })
    await app.insert(paid(1, { summary: "Refund for order 4471" }), paid(2, { labels: { ticket: "Ärger-77" } }))
    const page = await open(app, PHONE)
    for (const text of ["8850", "Order-8850"]) expect(await search(page, text)).toEqual(["order-8850", "order-8850"])
    expect(await page.locator("#lists").innerText()).toMatch(
      /goodwill_credit[^]*Awaiting approval[^]*refund[^]*Happened/
    )
    await expectAccessible(page)
    expect(await search(page, "#4471")).toEqual(["order-1"])
    expect(await search(page, "äRGER")).toEqual(["order-2"])
    expect(await search(page, (await app.record(writeId))!.idempotencyKey)).toEqual(["order-8850"])
    await search(page, "order-1234")
    await see(page, "No write was found")
    await search(page, ` ${idOf(2).toUpperCase()} `)
    await page.waitForURL(`**/writes/${idOf(2)}`)
  })

  it("says when it ran out of time, and goes on from there", async () => {
    // The first page of the store is slow, and has nothing that matches.
    const stores = storesWith(({ listLatest }) => ({
      listLatest: (page) =>
        page.after ? listLatest!(page) : Effect.delay(Effect.succeed({ records: [], next: paid(5) }), "2600 millis")
    }))
    const app = await startApp({ stores })
    await app.insert(paid(1))
    const page = await open(app)
    expect(await search(page, "order-1")).toEqual([])
    expect(await page.locator("#lists").innerText()).toMatch(/^Not everything was searched\. There was only time/)
    await click(page, "link", "Older")
    await page.getByRole("link", { name: "order-1" }).waitFor()
  })
})

const keysOf = (main: string, list: string): Array<string> => {
  const section = new RegExp(`<section[^>]*id="${list}"[^]*?</section>`).exec(main)?.[0] ?? ""
  return Array.from(section.matchAll(/data-key><bdi>([^<]*)/g), ([, key]) => key!)
}

const findsRequests = async (app: Awaited<ReturnType<typeof startApp>>) => {
  for (let n = 0; n < 52; n++) await app.call("refund", `Big-${n}`, { cents: 90_000 })
  const denied = await app.awaitingApproval("big-denied")
  await app.run(Approvals.deny(denied.approvalId, { by: "finance" }))
  await app.awaitingApproval("big-other", "shop-2")
  await app.granted("big-paid")
  await app.call("refund", "big-paid", { cents: 90_000 })

  const first = (await app.get("/find?q=BIG", "shop-1")).main
  const older = /id="requests-Older" href="[^?]*([^"#]*(?:&#38;[^"#]*)*)/.exec(first.replaceAll("&#38;", "&"))![1]!
  const keys = [first, (await app.get(`/find${older}`, "shop-1")).main].flatMap((main) => keysOf(main, "requests"))
  expect(keys.toSorted()).toEqual([...Array.from({ length: 52 }, (_, n) => `Big-${n}`), "big-denied"].sort())
  expect(keysOf(first, "writes")).toEqual(["big-paid"])
  expect((await app.get("/find?q=g-denied")).main).toContain("Denied")
  // The parameters and the reason are not searched.
  for (const text of ["arrived", "over+$200", "%25", "%00"]) {
    expect((await app.get(`/find?q=${text}`)).main).toContain("No write was found")
  }
}

const FINDS_REQUESTS = "finds each request once, in any state, a page at a time"

describeOnBoth("the search", ({ fresh }) => {
  it(FINDS_REQUESTS, async () => findsRequests(await startApp({ stores: storesAt(await fresh()) })))
})

describe("the search in memory", () => {
  it(FINDS_REQUESTS, async () => findsRequests(await startApp()))

  it("finds what it can in a store that cannot list its writes, and says so", async () => {
    const app = await startApp({ stores: storesWith(() => ({ listLatest: undefined })) })
    await app.call("refund", "A-1")
    await app.inDoubt("A-12")
    const { main } = await app.get("/find?q=A-1&tenant=shop-1")
    expect(keysOf(main, "writes").sort()).toEqual(["A-1", "A-12"])
    expect(main).toContain("Not everything was searched.")
    expect((await app.get("/activity")).main).toContain("This store cannot list its writes")
  })
})

describe("the CSV file", () => {
  it.each([
    ["=SUM(A1)", `"'=SUM(A1)"`],
    ["+1", `"'+1"`],
    ["-1", `"'-1"`],
    ["@A1", `"'@A1"`],
    [" ＝A1", `"' ＝A1"`],
    ["a;=A1", `"a;'=A1"`],
    ['say "a,b"\nc-d', '"say ""a,b""\nc-d"']
  ])("keeps %j as text", (text, cell) => expect(csvCell(text)).toBe(cell))

  it("is never cut short: a failure or too many writes gives a page instead", async () => {
    let isDown = true
    const stores = storesWith(() => ({
      listLatest: ({ after, limit }) => {
        if (after && isDown) return Effect.die("The database went away")
        const first = (after ? after.claimedAt - paid(0).claimedAt : 2 * MOST_EXPORTED) - 1
        const records = Array.from({ length: limit }, (_, n) => paid(first - n))
        return Effect.succeed({ records, next: records.at(-1) })
      }
    }))
    const app = await startApp({ stores })
    expect(await app.get("/activity.csv")).toMatchObject({
      status: 503,
      main: expect.stringContaining("not answering")
    })
    isDown = false
    expect(await app.get("/activity.csv")).toMatchObject({
      status: 422,
      main: expect.stringContaining("too many writes")
    })
  })
})
