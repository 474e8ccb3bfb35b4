import { Effect, Redacted, Schema } from "effect"
import { Approvals, Breaker, Tool, ToolError, Writes } from "effect-triage"
import { describe, expect, it } from "vitest"
import { idOf, recordOf } from "../fixtures/records.ts"
import { click, describeInBrowser, expectAccessible, see } from "./browser.ts"
import type { App } from "./support.ts"
import { startApp } from "./support.ts"

/** It would close any element or attribute that it was put in, and add one of its own. */
const markup = (field: string) => `"'></textarea></title></option><b data-injected>${field}</b>`

const json = (field: string) => JSON.stringify({ [markup(`${field} name`)]: [{ inner: markup(`${field} value`) }] })

const anything = Tool.write({
  name: "anything",
  description: markup("description"),
  parameters: Schema.Record(Schema.String, Schema.Json),
  success: Schema.Void,
  key: (params) => (typeof params["key"] === "string" ? params["key"] : "K-1"),
  needsApproval: () => markup("reason"),
  run: () => Effect.void
})

const ask = async (app: App, params: Record<string, Schema.Json>) => {
  await app.run(Effect.flip(anything.call(params)))
  return (await app.run(Approvals.pending())).at(-1)!
}

describeInBrowser("stored text, in a browser", (open) => {
  it("stays text in every stored field, on every page", async () => {
    const app = await startApp({ tools: [anything], authorize: () => ({ name: markup("operator") }) })
    const signed = { at: 1, by: markup("by"), note: markup("note"), idempotencyKey: markup("old key") }
    const common = {
      version: markup("version"),
      scope: markup("scope"),
      tool: markup("tool"),
      key: markup("key"),
      summary: markup("summary"),
      approvedBy: '"><b data-injected>',
      idempotencyKey: markup("idempotency key"),
      labels: { [markup("label name")]: markup("label value") },
      audit: [{ ...signed, verdict: "applied", newKey: false }],
      history: [
        { ...signed, event: "claimed", traceId: markup("trace") },
        { ...signed, event: markup("event"), outcome: markup("outcome"), message: markup("message") }
      ]
    } as const
    const failure = { code: markup("code"), message: markup("failure") }
    const accepted = { handle: markup("handle"), dueAt: 2 }
    await app.insert(
      recordOf(1, { ...common, state: { _tag: "Unknown", params: json("parameter"), endedAt: 1, accepted } }),
      recordOf(2, { ...common, state: { _tag: "Applied", result: json("result") } }),
      recordOf(3, { state: { _tag: "Unknown", params: "{}", endedAt: 1, failure } })
    )
    const asked = await ask(app, JSON.parse(json("asked")))
    await app.run(Breaker.holdOpen(markup("circuit")))
    const target = { scope: markup("frozen scope"), tool: markup("frozen tool") }
    const { frozenAt } = await app.run(Writes.freeze(target, { by: markup("freezer"), note: markup("freeze note") }))
    const freeze = new URLSearchParams({ tenant: target.scope, tool: target.tool, since: String(frozenAt) }).toString()

    const [typed, doubt, request] = [
      encodeURIComponent(markup("typed")),
      `/writes/${idOf(1)}`,
      `/writes/${asked.writeId}`
    ]
    const paths = [
      [
        "/",
        "/overview",
        "/find?q=key",
        `/?tool=${typed}&tenant=${typed}`,
        `/find?q=${typed}&tool=${typed}&tenant=${typed}`
      ],
      [
        "/activity",
        `/activity?tenant=${typed}&label=${typed}`,
        `/freezes?${freeze}&done=freeze`,
        `/freezes/lift?${freeze}`
      ],
      [doubt, `${doubt}/happened`, `${doubt}/did-not-happen`, `${doubt}/reopen`, `/writes/${idOf(2)}/reopen`],
      [`/writes/${idOf(3)}`, `${request}/approve?reveal=${typed}`, `${request}/deny`, `${request}?reveal=${typed}`]
    ].flat()
    const page = await open(app)
    let shown = ""
    for (const path of paths) {
      await page.goto(app.url + path)
      expect([path, await page.locator("[data-injected]").count()]).toEqual([path, 0])
      shown += await page.locator("body").innerText()
    }
    const fields = [
      [
        "operator",
        "scope",
        "tool",
        "key",
        "idempotency key",
        "label name",
        "label value",
        "by",
        "note",
        "trace",
        "event"
      ],
      ["outcome", "message", "code", "failure", "handle", "parameter name", "parameter value", "result name"],
      ["summary", "frozen scope", "frozen tool", "freezer", "freeze note"],
      ["result value", "asked name", "asked value", "reason", "description", "circuit", "typed"]
    ].flat()
    expect(fields.filter((field) => !shown.includes(markup(field)))).toEqual([])

    for (const version of [common.version, "stale"]) {
      const { body } = await app.post(`${doubt}/happened`, {
        version,
        note: markup("note"),
        result: `{${markup("typed")}`
      })
      expect(body).toContain("&#60;b data-injected&#62;note")
      expect(body).not.toContain("<b data-injected")
    }
  })

  it("lets no long or right-to-left value disguise another field, and cuts no parameter", async () => {
    const app = await startApp({ tools: [anything] })
    const { writeId } = await ask(app, {
      key: `${"W".repeat(150)}\u202E`,
      payee: "acct\u202E0001-\u200Bx",
      name: "שלום 12",
      memo: `Thanks\n\nCents\t100${"\n".repeat(300)}the last line`,
      ["N".repeat(300)]: "W".repeat(3000),
      tall: `a${"\u030D".repeat(300)}`,
      lines: [{ orderId: "A", order_id: "B", deep: { deeper: [[{ amount: 1_234_567.5 }]] } }],
      cents: 990_000
    })
    const page = await open(app, { viewport: { width: 360, height: 740 } })
    await expectAccessible(page)
    await page.goto(`${app.url}/writes/${writeId}/approve`)
    await expectAccessible(page)

    const text = await page.locator("#parameters").innerText()
    expect(await page.locator("body").innerText()).not.toMatch(/[\u202E\u200B]/)
    for (const part of [
      "acctU+202E0001-U+200Bx",
      "the last line",
      "W".repeat(3000),
      "orderId",
      "order_id",
      "1234567.5",
      "990000"
    ]) {
      expect(text).toContain(part)
    }
    expect(text.indexOf("990000")).toBeLessThan(text.indexOf("Thanks"))
    // Each name and value is drawn inside its own row, and the rows do not overlap.
    const boxes = await page.locator("#parameters > div > dl > div").evaluateAll((rows) =>
      rows.map((row) => ({
        top: row.getBoundingClientRect().top,
        bottom: row.getBoundingClientRect().bottom,
        isClipped: [...row.children].every((cell) => getComputedStyle(cell).overflow === "clip")
      }))
    )
    expect(boxes).toHaveLength(8)
    expect(boxes.every(({ top, isClipped }, n) => isClipped && top >= (boxes[n - 1]?.bottom ?? top) - 0.5)).toBe(true)
    expect(await page.locator(".framed", { hasText: "the last line" }).count()).toBe(1)
  })

  it("hides what looks like a secret until an approver asks to see it", async () => {
    const app = await startApp({ tools: [anything] })
    await ask(app, { payeeToken: "acct-of-a-stranger" })
    const page = await open(app)
    await click(page, "link", "K-1")
    await click(page, "link", "Approve")
    await see(page, "Part of what will be sent is hidden.")
    expect(await page.content()).not.toContain("acct-of-a-stranger")
    await page.getByLabel("Note").fill("Checked the payee")
    await click(page, "link", "Show everything")
    await see(page, "acct-of-a-stranger")
    await page.waitForLoadState()
    expect(await page.getByLabel("Note").inputValue()).toBe("Checked the payee")
    await page.getByRole("button", { name: "Confirm approval" }).waitFor()
  })
})

describe("secrets", () => {
  it("are masked in a write in doubt as the command line masks them, whoever asks", async () => {
    const app = await startApp()
    const params = JSON.stringify({ password: "hunter2", url: "https://user:hunter2@bank.example", cents: 5 })
    await app.insert(recordOf(1, { state: { _tag: "Unknown", params, endedAt: 1 } }))
    for (const path of ["/", `/writes/${idOf(1)}`, `/writes/${idOf(1)}?reveal=yes`]) {
      expect((await app.get(path)).body).not.toContain("hunter2")
    }
    expect((await app.get(`/writes/${idOf(1)}`)).main).toContain("https://&#60;redacted&#62;@bank.example")
  })

  it("are not revealed to a read-only operator", async () => {
    const app = await startApp({ tools: [anything] })
    const { writeId } = await ask(app, { apiKey: "hunter2" })
    expect((await app.get(`/writes/${writeId}?reveal=yes`, "auditor")).body).not.toContain("hunter2")
  })

  it("are masked by a mounted tool's schema, even under a plain name, and after a rename", async () => {
    const setPin = Tool.write({
      name: "set_card_pin",
      storedAs: "set_pin",
      description: "Set a card's PIN",
      parameters: Schema.Struct({ card: Schema.String, pin: Schema.Redacted(Schema.Int) }),
      success: Schema.Void,
      key: ({ card }) => card,
      run: () => Effect.die("The reply was lost")
    })
    const app = await startApp({ tools: [setPin] })
    const error = await app.run(Effect.flip(setPin.call({ card: "C-1", pin: Redacted.make(7391) })))
    expect(error).toBeInstanceOf(ToolError.DangerousError)
    const { main } = await app.get(`/writes/${Reflect.get(error, "writeId")}`)
    expect(main).toContain("Hidden, as it looks like a secret")
    expect(main + (await app.get("/")).main).not.toMatch(/[> ]7391</)
  })
})
