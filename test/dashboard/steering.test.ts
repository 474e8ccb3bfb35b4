/** Withdrawing a decision, freezing writes, and the totals of spending limits. */
import { Effect, Schema } from "effect"
import { Approvals, Tool, Writes } from "effect-triage"
import { describe, expect, it } from "vitest"
import {
  click,
  describeInBrowser,
  describeOnEachStore,
  expectAccessible,
  follow,
  keysIn,
  PHONE,
  see,
  tabTo,
  update
} from "./browser.ts"
import { startApp } from "./support.ts"

const LARGE = { cents: 90_000 }

describeOnEachStore("steering", (open, start, checkMarkup) => {
  it("lists what is approved and not yet sent, withdraws one approval, and is too late for another", async () => {
    const app = await start()
    const [first, second] = [await app.granted("A-1"), await app.granted("A-2")]
    await app.granted("A-3", "shop-2")
    const page = await open(app, { ...PHONE, who: "shop-1" })
    expect((await keysIn(page, "grants")).sort()).toEqual(["A-1", "A-2"])
    await checkMarkup(page)
    await follow(page, "A-1")
    await click(page, "link", "Withdraw the approval")
    await page.getByLabel("Note").fill("Wrong order")
    await click(page, "button", "Confirm withdrawal")
    await see(page, "Nothing is sent under that approval.")
    expect(await page.locator("main").innerText()).toMatch(
      /Approval withdrawn[^]*Withdrawn by shop-1 staff\.[^]*Wrong order/
    )
    expect((await app.call("refund", "A-1", LARGE)).error).toMatchObject({ code: "approval_required" })
    expect((await app.post(`/writes/${first.writeId}/withdraw`, { version: first.approvalId })).status).toBe(409)

    await page.goto(`${app.url}/writes/${second.writeId}/withdraw`)
    await app.call("refund", "A-2", LARGE)
    await click(page, "button", "Confirm withdrawal")
    await see(page, "It is too late to withdraw the approval")
    expect(app.bank.ledger.map(({ orderId }) => orderId)).toEqual(["A-2"])
  })

  it("lifts a denial that a later request has pushed back, so that the agent may ask again", async () => {
    const app = await start()
    const { approvalId } = await app.awaitingApproval("A-4")
    await app.run(Approvals.deny(approvalId, { by: "support" }))
    await app.awaitingApproval("A-4", "shop-1", 80_000)
    const page = await open(app)
    await follow(page, "A-4")
    await click(page, "link", "Lift the denial")
    await see(page, "This does not approve the write.")
    await click(page, "button", "Confirm lifting")
    await see(page, "The denial is lifted.")
    expect((await app.call("refund", "A-4", LARGE)).error).toMatchObject({ code: "approval_required" })
  })

  it("freezes a tool by keyboard, with a banner on every page, and unfreezes it", async () => {
    const app = await start()
    const { writeId } = await app.inDoubt("A-5")
    const page = await open(app)
    await page.goto(`${app.url}/freezes`)
    await tabTo(page, "tool")
    await page.keyboard.type("refund ")
    await page.keyboard.press("Enter")
    await see(page, "Say why you are freezing these writes.")
    await page.locator("#note:focus").waitFor()
    await page.keyboard.type("Refunds without tickets")
    await tabTo(page, "Freeze")
    await page.keyboard.press("Enter")
    await see(page, "No refund writes are sent until someone lifts this freeze.")
    expect(await app.run(Writes.freezes())).toMatchObject([
      { tool: "refund", by: "finance", note: "Refunds without tickets" }
    ])
    expect((await app.call("refund", "A-7")).error).toMatchObject({ code: "frozen" })
    await checkMarkup(page)
    for (const path of ["/", "/activity", "/overview", "/find?q=A", `/writes/${writeId}/happened`, "/writes/none"]) {
      expect((await app.get(path, "support")).body).toMatch(
        /refund<\/bdi> writes are frozen[^]*Refunds without tickets/
      )
    }

    await page.getByRole("link", { name: "Unfreeze" }).click()
    await page.getByLabel("Note").fill("The prompt is mended")
    await click(page, "button", "Confirm unfreezing")
    await see(page, "Unfrozen.")
    expect(await page.locator("#banner").innerText()).toBe("")
    expect(await page.locator("#lifted").innerText()).toMatch(/Lifted by finance[^]*The prompt is mended/)
    expect((await app.call("refund", "A-7")).value).toBeDefined()
  })

  it("lets a tenant's operator freeze only that tenant, on a phone, and never lift a wider freeze", async () => {
    const app = await start()
    await app.call("refund", "A-6")
    await app.run(Writes.freeze({ scope: "shop-2" }, { by: "finance", note: "Fraud" }))
    const page = await open(app, { ...PHONE, who: "shop-1", colorScheme: "dark" })
    expect(await page.locator("#banner").innerText()).toBe("")
    const { frozenAt } = await app.run(Writes.freeze({}, { by: "finance", note: "It began in shop-2" }))
    await update(page, "All writes are frozen.")
    await click(page, "link", "See the freeze")
    await see(page, "Only someone who sees every tenant can lift it.")
    expect(await page.content()).not.toContain("shop-2")
    await page.getByLabel("Note").fill("Stocktaking")
    await click(page, "button", "Freeze")
    await see(page, "No writes of shop-1 are sent")
    await checkMarkup(page)

    for (const tenant of ["", "shop-2", "(none)"]) {
      expect((await app.post("/freezes", { tenant, tool: "credit", note: "why" }, "shop-1")).status).toBe(403)
      expect((await app.post("/freezes/lift", { tenant, since: String(frozenAt) }, "shop-1")).status).toBe(403)
    }
    expect(new Set((await app.run(Writes.freezes())).map(({ scope }) => scope))).toEqual(
      new Set([undefined, "shop-1", "shop-2"])
    )
  })
})

describeInBrowser("steering, in a browser", (open) => {
  it("shows each limit and how much of it is used, and a tenant only its own", async () => {
    const app = await startApp()
    expect((await app.get("/overview")).main).toMatch(/refunds[^]*Nothing[^]*goodwill[^]*Each tenant[^]*Nothing/)
    await app.call("refund", "A-1", { cents: 15_000 })
    await app.call("credit", "A-2", { cents: 1000, shop: "shop-2" })
    for (const n of [3, 4, 5, 6]) await app.call("credit", `A-${n}`, { cents: 4500 })
    const rowsFor = async (options: Parameters<typeof open>[1]) => {
      const page = await open(app, options)
      await page.goto(`${app.url}/overview`)
      await expectAccessible(page)
      return (await page.locator("#spending tbody tr").allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim())
    }
    const own = "goodwill shop-1 18000 of 20000 in 24 hours 90%"
    expect(await rowsFor({})).toEqual([
      own,
      "goodwill shop-2 1000 of 20000 in 24 hours 5%",
      "refunds All tenants together 15000 of 500000 in 24 hours 3%"
    ])
    expect(await rowsFor({ ...PHONE, who: "shop-1", colorScheme: "dark" })).toEqual([own])

    for (let n = 10; n < 20; n++) await app.call("credit", "A-7", { shop: `shop-${n}` })
    const { main } = await app.get("/overview")
    expect(main.match(/<bdi>goodwill</g)).toHaveLength(10)
    expect(main).toMatch(/<bdi>refunds<[^]*Only the 10 fullest totals/)
  })

  it("approves an idempotent write, and then shows on the same page that it happened", async () => {
    const closeTicket = Tool.idempotent({
      name: "close_ticket",
      description: "Close a ticket",
      parameters: Schema.Struct({ id: Schema.Int }),
      success: Schema.Void,
      summary: ({ id }) => `Close ticket ${id}`,
      needsApproval: true,
      run: () => Effect.void
    })
    const app = await startApp({ tools: [closeTicket] })
    await app.run(Effect.flip(closeTicket.call({ id: 17 })))
    const page = await open(app)
    await click(page, "link", "Close ticket 17")
    await click(page, "link", "Approve")
    await click(page, "button", "Confirm approval")
    await see(page, "It has not been sent yet.")
    await app.run(closeTicket.call({ id: 17 }))
    await update(page, "It has been sent, and it happened.")

    await click(page, "link", "Activity")
    await click(page, "link", "Close ticket 17")
    await see(page, "Approved by finance.")
    expect(await page.getByRole("link", { name: "Reopen" }).count()).toBe(0)
  })
})

describe("a form about a freeze", () => {
  it("is confirmed when its own sender repeats it, and tells anyone else who came first", async () => {
    const app = await startApp()
    const set = (who: string) => app.post("/freezes", { note: "Looking into it" }, who)
    expect([(await set("finance")).status, (await set("finance")).status]).toEqual([303, 303])
    expect(await set("support")).toMatchObject({ status: 409, main: expect.stringContaining("froze them first") })

    const since = String((await app.run(Writes.freezes()))[0]!.frozenAt)
    const lift = (who: string) => app.post("/freezes/lift", { since }, who)
    expect([(await lift("finance")).status, (await lift("finance")).status]).toEqual([303, 303])
    await app.run(Writes.freeze({}, { by: "on-call" }))
    expect(await lift("support")).toMatchObject({ status: 409, main: expect.stringContaining("no longer in force") })
    expect(await app.run(Writes.freezes())).toMatchObject([{ by: "on-call" }])
  })

  it("warns of a tool or a tenant that may be misspelt, and freezes it all the same", async () => {
    const app = await startApp()
    await app.call("refund", "A-1")
    const noticeAfter = async (target: Record<string, string>) => {
      const { headers } = await app.post("/freezes", { ...target, note: "why" })
      return (await app.get(headers.location!.replace(/.*(?=\/freezes)/, ""))).main
    }
    expect(await noticeAfter({ tool: "refunds" })).toContain("Check how it is spelt.")
    expect(await noticeAfter({ tenant: "shop1" })).toContain("Check how it is spelt.")
    expect(await noticeAfter({ tenant: "shop-1", tool: "bank_transfer" })).toContain("<strong>Frozen.</strong>")
    expect(await app.run(Writes.freezes())).toHaveLength(3)
  })
})
