import { Effect, Schema } from "effect"
import { Breaker, Classify, Confirmations, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { expect, it } from "vitest"
import { bankClient } from "../../examples/support/bank.ts"
import { reply, serve } from "../../examples/support/loopback.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { click, describeInBrowser, expectAccessible, follow, keysIn, PHONE, see, update } from "./browser.ts"
import type { App, Stores } from "./support.ts"
import { startApp } from "./support.ts"

const settle = (app: App, n: number) =>
  app.run(Confirmations.resolve({ writeId: idOf(n), version: "v1" }, Verdict.notApplied, { by: "support" }))

describeInBrowser("looking, in a browser", (open) => {
  it("filters the inbox by tool, tenant and no tenant, and its boxes agree with its rows after Back", async () => {
    const app = await startApp()
    await app.insert(recordOf(1, { scope: "shop-2", damaged: true }), recordOf(2), recordOf(3, { scope: "(none)" }))
    app.statusQueries.areDown = true
    await app.call("transfer", "T-1")
    await app.inDoubt("C-1")
    const page = await open(app)
    expect(await page.getByRole("row", { name: /order-1 / }).innerText()).toContain("Damaged")
    expect(await keysIn(page, "jobs")).toEqual(["T-1"])
    await expectAccessible(page)

    const filter = async (label: string, option: string, url: RegExp) => {
      await page.getByLabel(label, { exact: true }).selectOption({ label: option })
      await click(page, "button", "Filter")
      await page.waitForURL(url)
      return keysIn(page, "lists")
    }
    expect(await filter("Tenant", "No tenant", /tenant=%28none/)).toEqual(["order-2"])
    expect(await filter("Tenant", "(none)", /tenant=%28%28none/)).toEqual(["order-3"])
    expect(await filter("Tenant", "shop-1", /tenant=shop-1/)).toEqual(["C-1", "T-1"])
    expect(await filter("Tool", "bank_transfer", /tool=bank_transfer/)).toEqual(["T-1"])
    await page.goBack()
    expect(await keysIn(page, "lists")).toEqual(["C-1", "T-1"])
    await expect.poll(() => page.getByLabel("Tool", { exact: true }).inputValue()).toBe("")
  })

  it("shows each of 350 writes once while a colleague settles some", async () => {
    const app = await startApp()
    await app.insert(...Array.from({ length: 350 }, (_, n) => recordOf(n)))
    const page = await open(app, { javaScriptEnabled: false })
    const shown = await keysIn(page, "doubts")
    while (await page.getByRole("link", { name: "Next" }).count()) {
      // The last of them is the write after which the next page begins.
      for (const back of [20, 7, 1]) await settle(app, shown.length - back)
      await page.goto(app.origin + (await page.getByRole("link", { name: "Next" }).getAttribute("href"))!)
      shown.push(...(await keysIn(page, "doubts")))
    }
    expect(shown).toEqual(Array.from({ length: 350 }, (_, n) => `order-${n}`))
  })

  it("shows a new arrival without losing what is being typed", async () => {
    const app = await startApp()
    const page = await open(app)
    await see(page, "Nothing needs you")
    await page.getByRole("searchbox").fill("half a ke")
    await app.inDoubt("A-7")
    await see(page, "1 write needs a decision")
    expect(await page.locator(":focus").inputValue()).toBe("half a ke")
    expect(await page.title()).toContain("(1) Inbox")
  })

  it("moves nothing under the pointer, the focus or a selection, and says that it has paused", async () => {
    const app = await startApp()
    await app.insert(...[1, 2, 3, 4, 5].map((n) => recordOf(n)))
    const page = await open(app)
    const last = page.getByRole("link", { name: "order-5" })
    const uses = [
      [() => last.hover(), () => page.mouse.move(0, 0)],
      [() => page.keyboard.press("Tab").then(() => last.focus()), () => last.blur()],
      [() => last.selectText(), () => click(page, "button", "Update now")]
    ] as const
    for (const [index, [begin, end]] of uses.entries()) {
      await begin()
      const before = await last.boundingBox()
      await settle(app, index + 1)
      await update(page, "Updates are paused")
      expect(await last.boundingBox()).toEqual(before)
      if (index === 1) expect(await page.locator(":focus").innerText()).toBe("order-5")
      await end()
      await update(page, `${4 - index} writes need a decision`)
      expect(await page.getByText("Updates are paused").count()).toBe(0)
    }
  })

  it("has both counts and the longest wait on a phone's first screen, above 25 approvals", async () => {
    const app = await startApp()
    for (let n = 0; n < 25; n++) await app.awaitingApproval(`A-${n}`)
    await app.insert(recordOf(1))
    const page = await open(app, PHONE)
    expect(await page.locator("#counts").innerText()).toMatch(/approval:\s+25[^]*doubt:\s+1[^]*wait:\s+[\d,]+ days/)
    const { y, height } = (await page.locator("#counts").boundingBox())!
    expect(y + height).toBeLessThan(PHONE.viewport.height)
    await expectAccessible(page)
    await page.getByRole("link", { name: "Longest wait" }).click()
    await page.waitForURL(`**/writes/${idOf(1)}`)

    const [red, other] = await page
      .locator(".badge, .button.danger")
      .evaluateAll((all) => all.map((one) => getComputedStyle(one).color))
    expect(red).toBe(other)
  })

  it.each([{}, PHONE])("tells apart names that differ only at their ends, on %j", async (screen) => {
    const app = await startApp()
    const named = (n: number) => {
      const [key, tool, scope] = [
        "invoice-line-".repeat(20),
        "issue_partial_refund_for_region_",
        "marketplace-seller-europe-"
      ]
      return recordOf(n, { key: key + n, tool: tool + n, scope: scope + n })
    }
    await app.insert(named(1), named(2))
    const page = await open(app, screen)
    // The last character of each name is drawn inside its own cell.
    const ends = await page.locator("#doubts tbody :is(.key, .tool, .tenant)").evaluateAll((cells) =>
      cells.map((cell) => {
        const text = cell.querySelector("bdi")!.lastChild as Text
        const range = new Range()
        range.setStart(text, text.length - 1)
        range.setEnd(text, text.length)
        const [end, box] = [range.getBoundingClientRect(), cell.getBoundingClientRect()]
        return end.right <= box.right + 1 && end.bottom <= box.bottom + 1 ? range.toString() : "cut"
      })
    )
    expect(ends).toEqual(["1", "1", "1", "2", "2", "2"])
    await expectAccessible(page)
  })

  it("says why a check got no answer, until when it must wait, and that it is checking", async () => {
    let answer: "401" | "429" | "hang" = "401"
    let asked = 0
    let bankUrl = ""
    const refund = Tool.write({
      name: "refund",
      description: "Refund an order",
      parameters: Schema.Struct({ orderId: Schema.String }),
      success: Schema.Void,
      key: ({ orderId }) => orderId,
      run: () => Effect.void,
      timeout: "2 seconds",
      verify: (_, { idempotencyKey }) =>
        Effect.as(
          Classify.tryPromise((signal) => bankClient(bankUrl).find(idempotencyKey, signal)),
          Verdict.absent
        )
    })
    const app = await startApp({ tools: [refund] })
    bankUrl = await app.run(
      serve(async (_, response) => {
        asked++
        if (answer === "429") response.setHeader("retry-after", "600")
        if (answer !== "hang") reply(response, Number(answer), { message: "Not now" })
      })
    )
    await app.insert(recordOf(1))
    const page = await open(app)
    await follow(page, "order-1")
    await click(page, "button", "Check now")
    await see(page, "refused the application's credentials")
    await see(page, "The bank answered 401")
    await expectAccessible(page)

    answer = "hang"
    const pressAndRead = (button: HTMLElement) => (button.click(), button.innerText)
    expect(await page.locator("#check").evaluate(pressAndRead)).toBe("Checking…")
    await see(page, "did not answer within 2 seconds")

    answer = "429"
    await click(page, "button", "Check now")
    await see(page, "The bank answered 429")
    const before = asked
    await click(page, "button", "Check now")
    await see(page, "was not asked, because it has told us to wait")
    const until = Date.parse((await page.locator("#notice time").getAttribute("datetime"))!)
    expect([asked, Math.ceil((until - Date.now()) / 300_000)]).toEqual([before, 2])
  })

  it("says on the overview that approvals are not set up, has no longest wait for a job in time, and stays current", async () => {
    const app = await startApp({ stores: IdempotencyStore.layerMemory as unknown as Stores })
    const accepted = { handle: "job-1", dueAt: Date.now() + 3_600_000 }
    await app.insert(recordOf(2, { state: { _tag: "Unknown", params: "{}", endedAt: Date.now() - 720_000, accepted } }))
    const page = await open(app)
    await click(page, "link", "Overview")
    await see(page, "By tool")
    expect(await page.locator(".tiles").innerText()).toMatch(/approval\s+Not set up[^]*Longest wait\s+None/)
    await expectAccessible(page)
    await app.insert(recordOf(1))
    await update(page, /\d days$/)
  })

  it("shows a write's labels and history in local time, and copies its idempotency key", async () => {
    const app = await startApp()
    await app.insert(recordOf(0, { labels: { conversation: "chat-93" } }))
    const page = await open(app, { timezoneId: "Asia/Tokyo", permissions: ["clipboard-read", "clipboard-write"] })
    await follow(page, "order-0")
    await see(page, "chat-93")
    await see(page, "15 Nov 2023, 07:13")
    expect(await page.locator("#history time").first().getAttribute("title")).toContain("2023-11-14T22:13:20.000Z")
    await click(page, "button", "Copy the idempotency key")
    await see(page, "Copied")
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(recordOf(0).idempotencyKey)
    await expectAccessible(page)
  })

  it("counts by tool and by wait, and shows the circuits", async () => {
    const app = await startApp()
    await app.insert(recordOf(1), recordOf(2))
    await app.awaitingApproval("A-9")
    await app.run(Effect.orDie(Breaker.holdOpen("ledger")))
    const page = await open(app)
    await click(page, "link", "Overview")
    const cells = (name: RegExp) => page.getByRole("row", { name }).getByRole("cell")
    await see(page, "By tool")
    expect(await cells(/^refund \d/).allInnerTexts()).toEqual(["1", "2", "0"])
    expect(
      await cells(/^Over 7 days/)
        .last()
        .locator(".unseen")
        .textContent()
    ).toBe("2")
    expect(await cells(/^ledger/).innerText()).toContain("Open")
    await expectAccessible(page)
  })
})
