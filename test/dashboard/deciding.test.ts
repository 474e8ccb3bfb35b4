import { Effect, Redacted, Schema } from "effect"
import { Approvals, Confirmations, Tool, Verdict } from "effect-triage"
import { expect, it } from "vitest"
import { writeIdOf } from "../../src/writes/keys.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { click, describeOnEachStore, follow, PHONE, see, tabTo, update } from "./browser.ts"
import { earlier } from "../../examples/dashboard/earlier.ts"

const lostReply = { parameters: Schema.Struct({ id: Schema.String }), key: ({ id }: { id: string }) => id }

const payout = Tool.write({
  ...lostReply,
  name: "payout",
  description: "Pay out",
  success: Schema.Struct({
    reference: Schema.String.check(Schema.isPattern(/^P-\d+$/)),
    cents: Schema.Int.check(Schema.isGreaterThan(0)),
    paidAt: Schema.Date
  }),
  run: () => Effect.die("The reply was lost")
})

const issueCard = Tool.write({
  ...lostReply,
  name: "issue_card",
  description: "Issue a card",
  success: Schema.Struct({ card: Schema.String, pin: Schema.Redacted(Schema.String), memo: Schema.String }),
  run: () => Effect.succeed({ card: "card-17", pin: Redacted.make("7391-x"), memo: "" })
})

describeOnEachStore("deciding", (open, start, checkMarkup) => {
  it("approves a refund, which is then paid once", async () => {
    const app = await start()
    const { writeId } = await app.awaitingApproval("A-1")
    const page = await open(app)
    await see(page, "Refunds over $200 need a person's approval.")
    await follow(page, "A-1")
    await see(page, "What will be sent")
    expect(await page.locator("#parameters dl").innerText()).toMatch(
      /Order ID\s+A-1\s+Cents\s+90000\s+Customer\s+cus_7\s+Reason\s+It arrived broken/
    )
    await checkMarkup(page)
    await click(page, "link", "Approve")
    await see(page, "What will follow")
    expect(await app.run(Approvals.pending())).toHaveLength(1)
    await checkMarkup(page)
    await page.getByLabel("Note").fill("Photos seen")
    await click(page, "button", "Confirm approval")
    await see(page, "Approved by finance.")

    expect(await app.run(Confirmations.history(writeId))).toContainEqual(
      expect.objectContaining({ event: "approval_granted", by: "finance", note: "Photos seen" })
    )
    await app.call("refund", "A-1", { cents: 90_000 })
    expect(app.bank.paymentsFor("A-1")).toBe(1)
    await update(page, "It has been sent, and it happened.")
    expect(await page.locator("main").innerText()).not.toContain("Nothing has been sent")
    await click(page, "link", "Back to the inbox")
    await see(page, "Nothing needs you")
    await checkMarkup(page)
  })

  it("denies a refund by keyboard alone, and the agent gets the note", async () => {
    const app = await start()
    const { writeId } = await app.awaitingApproval("A-2")
    const page = await open(app)
    for (const [name, next] of [
      [`approvals-${writeId}`, "May it be sent?"],
      ["Deny", "Deny this write"]
    ] as const) {
      await tabTo(page, name)
      await page.keyboard.press("Enter")
      await see(page, next)
    }
    await tabTo(page, "note")
    await page.keyboard.type("Offer store credit")
    await tabTo(page, "Confirm denial")
    await page.keyboard.press("Enter")
    await see(page, "Denied by finance.")

    const { error } = await app.call("refund", "A-2", { cents: 90_000 })
    expect(error).toMatchObject({ code: "approval_denied", message: expect.stringContaining("Offer store credit") })
    expect(app.bank.ledger).toEqual([])
  })

  it("records that a write happened, with a result that its schema has checked, and reopens it", async () => {
    const app = await start()
    const { writeId } = await app.inDoubt("A-3")
    const page = await open(app, { colorScheme: "dark" })
    await checkMarkup(page)
    await follow(page, "A-3")
    await click(page, "link", "It happened")
    await page.getByLabel("Receipt").fill("twelve")
    await page.getByLabel("Note").fill("On the statement")
    await click(page, "button", "Record that it happened")
    await see(page, "A receipt looks like R-12.")
    expect(await page.getByLabel("Note").inputValue()).toBe("On the statement")
    expect((await app.record(writeId))?.state._tag).toBe("Unknown")
    await checkMarkup(page)

    await page.getByLabel("Receipt").fill("R-1")
    await click(page, "button", "Record that it happened")
    await see(page, "Recorded: it happened.")
    expect((await app.record(writeId))?.audit).toMatchObject([
      { by: "finance", verdict: "applied", note: "On the statement" }
    ])
    expect((await app.call("credit", "A-3")).value).toEqual({ receipt: "R-1" })
    expect(app.bank.paymentsFor("A-3")).toBe(1)

    await click(page, "link", "Reopen")
    await page.getByLabel("Note").fill("The payment bounced")
    await checkMarkup(page)
    await click(page, "button", "Put it back in doubt")
    await see(page, "Reopened by finance.")
    expect(await app.run(Confirmations.find(writeId))).toMatchObject({ reopened: true })
  })

  it("lets a write be sent again only after a tick, on a phone", async () => {
    const app = await start()
    const { writeId } = await app.call("refund", "A-4", { fault: "never-arrives" })
    const page = await open(app, PHONE)
    await checkMarkup(page)
    await follow(page, "A-4")
    await see(page, "Yes, until")
    await click(page, "link", "It did not happen")
    await see(page, "The request could still land")
    await checkMarkup(page)
    await click(page, "button", "Allow it to be sent again")
    await see(page, "Tick this once you have checked.")
    expect((await app.record(writeId))?.state._tag).toBe("Unknown")
    // The refused form opens at its error, far below the top of the page.
    await expect.poll(() => page.locator("#checked:focus").count()).toBe(1)
    const { y } = (await page.getByText("Tick this once").boundingBox())!
    expect([y > 0, y < PHONE.viewport.height]).toEqual([true, true])

    await page.getByLabel("I have checked with the other side").check()
    await page.getByText("Advanced").click()
    await page.getByLabel("Send it under a new idempotency key").check()
    await click(page, "button", "Allow it to be sent again")
    await see(page, "Recorded: it had not happened.")
    expect((await app.record(writeId))?.audit).toMatchObject([{ verdict: "not-applied", newKey: true }])
    await app.call("refund", "A-4")
    expect(app.bank.paymentsFor("A-4")).toBe(1)
  })

  it("checks with the other side, and settles the write only on a clear answer, with no script", async () => {
    const app = await start()
    app.statusQueries.areDown = true
    const { writeId } = await app.call("refund", "A-5", { fault: "commit-then-500" })
    const page = await open(app, { javaScriptEnabled: false })
    await follow(page, "A-5")
    await click(page, "button", "Check now")
    await see(page, "Status queries are down")
    expect((await app.record(writeId))?.state._tag).toBe("Unknown")

    app.statusQueries.areDown = false
    await click(page, "button", "Check now")
    await see(page, "The other side says that it happened.")
    expect((await app.record(writeId))?.state).toEqual({ _tag: "Applied", result: '{"receipt":"R-1"}' })
    expect(app.bank.paymentsFor("A-5")).toBe(1)
  })

  it("tells the second of two people who decided first, and keeps their note", async () => {
    const app = await start()
    const { writeId, version } = await app.inDoubt("A-6")
    const page = await open(app)
    await follow(page, "A-6")
    await click(page, "link", "It did not happen")
    await page.getByLabel("I have checked with the other side").check()
    await page.getByLabel("Note").fill("Not on Monday's statement")
    await app.post(`/writes/${writeId}/happened`, { version, "result.receipt": "R-1" }, "support")
    const first = await app.record(writeId)

    await click(page, "button", "Allow it to be sent again")
    expect(await page.getByRole("alert").innerText()).toMatch(
      /nothing was recorded[^]*Settled by support: it happened[^]*Not on Monday's statement/
    )
    expect(await app.record(writeId)).toEqual(first)
    await checkMarkup(page)
  })

  it("confirms a person's own decision when it is sent twice, but not a different one", async () => {
    const app = await start()
    await app.inDoubt("A-7")
    const tabs = [await open(app), await open(app), await open(app)] as const
    for (const [index, page] of tabs.entries()) {
      await follow(page, "A-7")
      await click(page, "link", "It happened")
      await page.getByLabel("Receipt").fill(index < 2 ? "R-1" : "R-2")
    }
    for (const [index, page] of tabs.entries()) {
      await click(page, "button", "Record that it happened")
      await see(page, index < 2 ? "Recorded: it happened." : "nothing was recorded just now")
    }
  })

  it("says what changed on a page gone stale: a payment, a new amount or an expiry", async () => {
    const app = await start()
    const { writeId, version } = await app.call("refund", "A-8", { fault: "never-arrives" }).then(app.pendingOf)
    await app.run(Confirmations.resolve({ writeId, version }, Verdict.notApplied, { by: "support" }))
    const page = await open(app)
    await page.goto(`${app.url}/writes/${writeId}/reopen`)
    await page.getByLabel("Note").fill("To be sure")
    await app.call("refund", "A-8")
    await click(page, "button", "Put it back in doubt")
    const alert = () => page.getByRole("alert").innerText()
    expect(await alert()).toMatch(/A call began to send it\.\s+The other side confirmed it\./)
    expect(await alert()).not.toContain("did not happen")

    const asked = await app.awaitingApproval("A-9", "shop-1", 30_000)
    await page.goto(`${app.url}/writes/${asked.writeId}/approve`)
    await page.getByLabel("Note").fill("Looks right")
    await app.awaitingApproval("A-9", "shop-1", 300_000)
    await update(page, "Cents is now")
    expect(await page.getByLabel("Note").inputValue()).toBe("Looks right")
    await click(page, "button", "Confirm approval")
    await see(page, "Your note")
    expect(await alert()).toMatch(/Cents is now\s+300000/)
    expect(await alert()).not.toContain("Customer is now")
    expect(await app.run(Approvals.pending())).toHaveLength(1)

    const payment = { orderId: "A-10", cents: 90_000, customer: "cus_7", reason: "Late" }
    await app.run(earlier(25 * 60, Effect.flip(app.tools.refund.call(payment))))
    const expired = writeIdOf("", "refund", "A-10")
    await page.goto(`${app.url}/writes/${expired}/approve`)
    expect(await alert()).toContain("The request for approval expired.")
  })

  it("shows no green approval above a grant that has expired", async () => {
    const app = await start()
    const payment = { orderId: "A-11", cents: 90_000, customer: "cus_7", reason: "Late" }
    const askAndGrant = Effect.flatMap(Effect.flip(app.tools.refund.call(payment)), (error) =>
      Approvals.grant(Reflect.get(error, "approvalId"), { by: "finance" })
    )
    await app.run(earlier(25 * 60, askAndGrant))
    const page = await open(app)
    await page.goto(`${app.url}/writes/${writeIdOf("", "refund", "A-11")}?done=approve`)
    await see(page, "Request expired")
    expect(await page.locator("#notice").innerText()).toBe("")
  })

  it("takes a date from a date control, and names every fault at once in plain words", async () => {
    const app = await start({ tools: [payout] })
    await app.run(Effect.flip(payout.call({ id: "A-12" })))
    const { writeId, version } = (await app.run(Confirmations.pending()))[0]!
    const typed = { version, "result.reference": "P-1", "result.cents": "5", "result.paidAt": "03/12/2026" }
    expect((await app.post(`/writes/${writeId}/happened`, typed)).main).toContain("with the year first")

    const page = await open(app, { timezoneId: "Asia/Tokyo" })
    await follow(page, "A-12")
    await click(page, "link", "It happened")
    await see(page, "The time zone is Asia/Tokyo.")
    await page.getByRole("textbox", { name: "Reference" }).fill("17")
    await page.getByLabel("Cents").fill("-5")
    await click(page, "button", "Record that it happened")
    await see(page, "Nothing was recorded.")
    expect((await page.locator(".problem").allInnerTexts()).map((text) => text.trim())).toEqual([
      "This is not in the form that is expected. Copy it exactly as the other side shows it.",
      "Write more than 0.",
      "Fill this in."
    ])
    await checkMarkup(page)

    expect(await page.getByLabel("Paid at").getAttribute("type")).toBe("datetime-local")
    await page.getByRole("textbox", { name: "Reference" }).fill("P-17")
    await page.getByLabel("Cents").fill("5")
    await page.getByLabel("Paid at").fill("2026-12-03T09:30")
    await click(page, "button", "Record that it happened")
    await see(page, "Recorded: it happened.")
    expect((await app.run(payout.call({ id: "A-12" }))).paidAt.toISOString()).toBe("2026-12-03T00:30:00.000Z")
  })

  it.each([
    ["mounted", [issueCard]],
    ["not mounted", []]
  ])("masks a secret in the former result of a reopened write, whose tool is %s", async (_, tools) => {
    const app = await start({ tools })
    const page = await open(app, { who: "auditor" })
    const writeId = writeIdOf("", "issue_card", "C-1")
    await app.run(issueCard.call({ id: "C-1" }))
    await app.run(Confirmations.reopen({ writeId }, { by: "finance", note: "It was lost in the post" }))
    // The second 0.1.0 stored the start of the result in the clear. The start of a long result is no longer JSON.
    const former = ['{"card":"card-17","pin":"7391-x","memo":""}', '{"card":"card-17","pin":"7391-x","memo":"mmm']
    await app.insert(
      ...former.map((message, n) =>
        recordOf(n, { tool: "issue_card", history: [{ at: 1, event: "reopened", by: "finance", message }] })
      )
    )
    for (const id of [writeId, idOf(1), idOf(0)]) {
      await page.goto(`${app.url}/writes/${id}`)
      await see(page, id === writeId ? "Reopened by finance." : "Former result")
      expect(await page.content()).not.toContain("7391-x")
    }
    if (tools.length > 0) await see(page, "card-17")
  })

  it("warns against ruling out a write that the other side has since reported", async () => {
    const app = await start()
    const doubt = await app.inDoubt("A-16")
    await app.run(Confirmations.resolve(doubt, Verdict.notApplied, { by: "support" }))
    await app.run(Confirmations.report(doubt, Verdict.applied({ receipt: "R-1" }), { by: "bank" }))
    const page = await open(app)
    await page.goto(`${app.url}/writes/${doubt.writeId}/did-not-happen`)
    expect(await page.locator("#decide").innerText()).toMatch(/has said that an attempt arrived[^]*What will follow/)
    expect(await page.locator("#history").innerText()).toMatch(
      /Reported by bank: it happened[^]*Result\s+\{"receipt":"R-1"/
    )
  })

  it("says first that a reopened write could still land and gets a new key, and shows every key", async () => {
    const app = await start()
    const first = await app.call("refund", "A-13", { fault: "never-arrives" }).then(app.pendingOf)
    await app.run(Confirmations.resolve(first, Verdict.applied({ receipt: "R-9" }), { by: "support" }))
    await app.run(Confirmations.reopen({ writeId: first.writeId }, { by: "support", note: "Wrong order" }))
    const page = await open(app)
    await follow(page, "A-13")
    await click(page, "link", "It did not happen")
    await see(page, "What will follow")
    expect(await page.locator("#decide").innerText()).toMatch(
      /The request could still land until[^]*Its idempotency key will change[^]*What will follow/
    )
    await page.getByLabel("I have checked with the other side").check()
    await click(page, "button", "Allow it to be sent again")
    await see(page, "The next call may send it, under a new idempotency key.")

    await app.call("refund", "A-13")
    await update(page, "Earlier idempotency keys")
    const keys = [first.idempotencyKey, (await app.record(first.writeId))!.idempotencyKey]
    expect(new Set(keys).size).toBe(2)
    for (const key of keys) expect(await page.locator("#history").innerText()).toContain(key)
  })

  it("shows a note as typed unless it holds a credential, and a denial with its end whatever the write's state", async () => {
    const app = await start()
    const doubt = await app.call("refund", "A-14", { fault: "never-arrives" }).then(app.pendingOf)
    const note = "Tried with Bearer abc123def456"
    await app.run(Confirmations.resolve(doubt, Verdict.notApplied, { by: "support", note }))
    await app.awaitingApproval("A-14")
    const page = await open(app)
    await follow(page, "A-14")
    await click(page, "link", "Deny")
    await page.getByLabel("Note").fill("Delivery signature: JS20261226")
    await click(page, "button", "Confirm denial")
    await see(page, "Denied by finance.")
    expect(await page.locator("#history").innerText()).toMatch(
      /Tried with Bearer <redacted>\s+Part of this note is hidden[^]*Delivery signature: JS20261226/
    )
    expect(await page.locator("#heading").innerText()).toMatch(/Did not happen\s+Denied/)

    await app.call("refund", "A-14")
    await update(page, "The other side confirmed it.")
    expect(await page.locator("#standing").innerText()).toMatch(
      /It happened[^]*Denied until\s+\d+ \w+ \d{4}.*by finance/
    )
  })

  it("keeps a decision through a new sign-in", async () => {
    const app = await start()
    await app.awaitingApproval("A-15")
    const page = await open(app)
    await follow(page, "A-15")
    await click(page, "link", "Deny")
    const form = page.url()
    await page.getByLabel("Note").fill("Offer store credit")
    await page.context().clearCookies()
    await update(page, "You are signed out.")
    await click(page, "button", "Confirm denial")
    await see(page, "your form is kept here")

    await page.context().addCookies([{ name: "who", value: "finance", url: app.origin }])
    await click(page, "button", "Try again")
    await see(page, "Denied by finance.")
    await see(page, "Offer store credit")

    // A sign-in that leaves the page and comes back to it keeps the note as well. One that was recorded is forgotten.
    await app.awaitingApproval("A-15", "shop-1", 80_000)
    await page.goto(form.replace(/\?.*/, ""))
    expect(await page.getByLabel("Note").inputValue()).toBe("")
    await page.getByLabel("Note").fill("Still too much")
    await page.goto(app.url)
    await page.goto(form.replace(/\?.*/, ""))
    expect(await page.getByLabel("Note").inputValue()).toBe("Still too much")
  })

  it("leads back to the filter and the page that a decision began on", async () => {
    const app = await start()
    await app.insert(...Array.from({ length: 30 }, (_, n) => recordOf(n, { scope: "shop-2" })), recordOf(30))
    const page = await open(app)
    await page.getByLabel("Tenant").selectOption("shop-2")
    await click(page, "button", "Filter")
    await see(page, "1–25 of 30")
    await click(page, "link", "Next")
    await follow(page, "order-27")
    await click(page, "link", "It happened")
    await page.getByLabel("Receipt").fill("R-1")
    await click(page, "button", "Record that it happened")
    await click(page, "link", "Back to the inbox")
    await see(page, "26–29 of 29")
    expect(await page.getByLabel("Tenant").inputValue()).toBe("shop-2")
  })
})
