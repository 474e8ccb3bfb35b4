import { Effect } from "effect"
import { Approvals, Breaker, Confirmations, ToolError, Writes } from "effect-triage"
import { Dashboard } from "effect-triage/dashboard"
import { describe, expect, it } from "vitest"
import { ROUTES } from "../../src/dashboard/http/routes.ts"
import { idOf } from "../fixtures/records.ts"
import type { App } from "./support.ts"
import { send, startApp } from "./support.ts"

/** One write for each decision, and every route as a request that would work for a person who may send it. */
const everyRoute = async (app: App, shop = "shop-1") => {
  const doubt = await app.inDoubt("doubt-1", shop)
  const asked = await app.awaitingApproval("asked-1", shop)
  const settled = (await app.record((await app.call("refund", "paid-1", { shop })).writeId))!
  const [granted, denied] = [await app.awaitingApproval("asked-10", shop), await app.awaitingApproval("asked-11", shop)]
  await app.run(Approvals.grant(granted.approvalId, { by: "support" }))
  await app.run(Approvals.deny(denied.approvalId, { by: "support" }))
  const { frozenAt } = await app.run(Writes.freeze({ scope: shop, tool: "payout" }, { by: "support", note: "doubt-1" }))
  const subjects = new Map<string | undefined, { writeId: string; version: string }>([
    ...Object.entries({ approve: asked, deny: asked, withdraw: granted, lift: denied }).map(
      ([action, { writeId, approvalId }]) => [action, { writeId, version: approvalId }] as const
    ),
    ["reopen", settled]
  ])
  const requests = ROUTES.map(([method, route]) => {
    const { writeId, version } = subjects.get(route.split("/")[3]) ?? doubt
    const frozen = route.endsWith("/freezes/lift") && { tenant: shop, tool: "payout", since: String(frozenAt) }
    const fields = { version, note: "why", checked: "on", "result.receipt": "R-1", ...frozen }
    const query = frozen ? `?${new URLSearchParams(frozen).toString()}` : ""
    return {
      route,
      url: app.url + route.replace(":writeId", writeId) + query,
      form: method === "POST" ? fields : undefined
    }
  })
  const stored = async () => [
    await app.record(doubt.writeId),
    await app.record(settled.writeId),
    await app.run(Effect.all([Approvals.pending(), Approvals.pending({ state: "granted" }), Writes.freezes()])),
    await app.run(Confirmations.history(denied.writeId))
  ]
  const before = await stored()
  return {
    requests,
    posts: requests.filter(({ form }) => form),
    expectNoChange: async () => expect(await stored()).toEqual(before)
  }
}

describe("who may come in", () => {
  it("serves every route to a person who is signed in", async () => {
    const app = await startApp()
    const { requests } = await everyRoute(app)
    for (const { route, url, form } of requests) {
      if (form && /deny|did-not/.test(route)) continue
      const { status } = await send(url, { cookie: "who=finance", origin: app.origin }, form)
      // The write of these two has just been decided by the route before.
      expect([route, status]).toEqual([
        route,
        /deny|did-not/.test(route) ? 409 : form || route.endsWith("check") ? 303 : 200
      ])
    }
  })

  it("serves no page or action without a sign-in", async () => {
    const app = await startApp()
    const { requests, expectNoChange } = await everyRoute(app)
    for (const { url, form } of requests) {
      const { status, body } = await send(url, { origin: app.origin }, form)
      expect(status).toBe(401)
      expect(body).not.toMatch(/doubt-1|asked-1|paid-1/)
    }
    await expectNoChange()
  })

  it.each<[string, () => unknown, number]>([
    ["throws", () => JSON.parse("{"), 503],
    ["fails", () => Effect.fail("The session store is down"), 503],
    ["rejects", () => Promise.reject(new Error("The session store is down")), 503],
    ["denies", () => Effect.fail(new ToolError.PermanentError({ code: "permission_deny", message: "Not staff" })), 403],
    ["gives true", () => true, 500],
    ["gives a blank name", () => ({ name: " " }), 500],
    ["gives scopes as text", () => ({ name: "staff", scopes: "shop-12" }), 500],
    ["gives null scopes", () => ({ name: "staff", scopes: null }), 500],
    ["gives readOnly as text", () => ({ name: "staff", readOnly: "no" }), 500]
  ])("lets nobody in when authorize %s", async (_, authorize, expected) => {
    const app = await startApp({ authorize: authorize as never })
    await app.inDoubt("doubt-1")
    const { status, body } = await app.get("/")
    expect(status).toBe(expected)
    expect(body).not.toMatch(/doubt-1|session store/)
  })

  it.each<[string, Dashboard.Options<[], never>["authorize"], number]>([
    ["an Effect", () => Effect.succeed({ name: "staff" }), 200],
    ["a promise", async () => ({ name: "staff" }), 200],
    ["a promise of nobody", async () => null, 401]
  ])("takes %s from authorize", async (_, authorize, status) => {
    expect((await (await startApp({ authorize })).get("/")).status).toBe(status)
  })

  it("refuses options that make no sense", () => {
    const authorize = () => undefined
    // @ts-expect-error: authorize is required.
    expect(() => Dashboard.layer({})).toThrow("Dashboard.layer: authorize must be a function")
    for (const path of ["admin", "//other.example", "/a/:id", "/a/..", ""]) {
      expect(() => Dashboard.layer({ authorize, path })).toThrow("Dashboard.layer: path must be")
    }
    expect(() => Dashboard.layer({ authorize, hosts: ["https://ops.example"] })).toThrow(
      "Dashboard.layer: hosts must be"
    )
  })
})

describe("an operator with scopes", () => {
  it("finds another tenant's write on no page, and cannot act on it", async () => {
    const app = await startApp()
    const { requests, expectNoChange } = await everyRoute(app, "shop-12")
    await app.run(Breaker.holdOpen("bank-of-shop-12"))
    const missing = await app.get(`/writes/${idOf(1)}`, "shop-1")
    for (const { route, url, form } of requests) {
      const { status, body } = await send(url, { cookie: "who=shop-1", origin: app.origin }, form)
      expect(body).not.toMatch(/doubt-1|asked-1|paid-1|shop-12/)
      if (route.startsWith("/writes")) expect([status, body]).toEqual([404, missing.body])
    }
    const { writeId } = (await app.run(Confirmations.pending()))[0]!
    for (const query of [
      "/?tenant=shop-12",
      `/find?q=${writeId}`,
      "/find?q=-1",
      "/activity?tenant=shop-12",
      "/activity?label=conversation=chat-93",
      "/find?q=paid-1&tool=refund&tenant=shop-12"
    ]) {
      expect((await app.get(query, "shop-1")).main).toMatch(/Nothing matches|No write was found/)
    }
    expect((await app.get("/activity.csv?tenant=shop-12", "shop-1")).body).not.toContain("shop-12")
    expect((await app.get("/overview", "shop-1")).main).not.toContain("goodwill_credit")
    await expectNoChange()
  })

  it("cannot grant another tenant's request through a write of their own", async () => {
    const app = await startApp()
    const [own, other] = [await app.awaitingApproval("own-1"), await app.awaitingApproval("other-1", "shop-2")]
    expect((await app.post(`/writes/${own.writeId}/approve`, { version: other.approvalId }, "shop-1")).status).toBe(409)
    expect(await app.run(Approvals.pending())).toHaveLength(2)
    expect((await app.post(`/writes/${own.writeId}/approve`, { version: own.approvalId }, "shop-1")).status).toBe(303)
    expect(await app.run(Approvals.pending())).toEqual([other])
  })

  it("sees nothing when the list is empty", async () => {
    const app = await startApp()
    await app.inDoubt("doubt-1", "")
    expect((await app.get("/", "nobody")).main).toContain("Nothing needs you")
  })
})

describe("a change", () => {
  it("is refused to a read-only operator, who is offered none", async () => {
    const app = await startApp()
    const { posts, expectNoChange } = await everyRoute(app)
    for (const { url, form } of posts) {
      expect((await send(url, { cookie: "who=auditor", origin: app.origin }, form)).status).toBe(403)
      const page = await send(url.replace(/(?<=[0-9a-f]{32}|freezes)\/.*/, ""), { cookie: "who=auditor" })
      expect(page.status).toBe(200)
      expect(page.main).not.toMatch(/<form|#decide/)
    }
    await expectNoChange()
  })

  it.each([
    { origin: "https://other.example" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
    {}
  ])("is refused when it comes with %j", async (headers) => {
    const app = await startApp()
    const { posts, expectNoChange } = await everyRoute(app)
    for (const { url, form } of posts)
      expect((await send(url, { cookie: "who=finance", ...headers }, form)).status).toBe(403)
    await expectNoChange()
  })

  it("is refused with another version, or none", async () => {
    const app = await startApp()
    const { posts, expectNoChange } = await everyRoute(app)
    for (const { url, form } of posts.filter(({ route }) => route.startsWith("/writes") && !route.endsWith("check"))) {
      for (const version of ["an-older-one", ""]) {
        const { status, main } = await send(url, { cookie: "who=finance", origin: app.origin }, { ...form, version })
        expect([status, main]).toEqual([409, expect.stringContaining("nothing was recorded")])
      }
      expect((await send(`${url}?version=an-older-one`, { cookie: "who=finance" })).status).toBe(409)
    }
    await expectNoChange()
  })

  it("never approves parameters that replaced those shown", async () => {
    const app = await startApp()
    const shown = await app.awaitingApproval("A-1", "shop-1", 30_000)
    const larger = await app.awaitingApproval("A-1", "shop-1", 300_000)
    expect((await app.post(`/writes/${shown.writeId}/approve`, { version: shown.approvalId })).status).toBe(409)
    expect(await app.run(Approvals.pending())).toEqual([larger])
  })

  it("is recorded once when many people send it together", async () => {
    const app = await startApp({ authorize: ({ cookies }) => ({ name: cookies["who"]! }) })
    const { writeId, version } = await app.inDoubt("A-1")
    const form = { version, checked: "on", "result.receipt": "R-1" }
    const replies = await Promise.all(
      Array.from({ length: 8 }, (_, n) =>
        app.post(`/writes/${writeId}/${n % 2 ? "happened" : "did-not-happen"}`, form, `clerk-${n}`)
      )
    )
    expect(replies.map(({ status }) => status).sort((a, b) => a - b)).toEqual([303, 409, 409, 409, 409, 409, 409, 409])
    expect((await app.record(writeId))?.audit).toHaveLength(1)
  })

  it("is refused without its tick, or with a note that is too long", async () => {
    const app = await startApp()
    const { writeId, version } = await app.inDoubt("A-1")
    const path = `/writes/${writeId}/did-not-happen`
    expect((await app.post(path, { version })).main).toContain("Tick this once you have checked.")
    expect((await app.post(path, { version, checked: "on", note: "n".repeat(2001) })).main).toContain("Shorten this")
    expect((await app.record(writeId))?.audit).toEqual([])
  })

  it("is not announced by a link that only claims it", async () => {
    const app = await startApp()
    const { writeId } = await app.inDoubt("A-1")
    expect((await app.get(`/writes/${writeId}?done=happened`)).main).not.toContain("Recorded")
  })
})

describe("other sites", () => {
  it("can neither frame a page nor run a script in it", async () => {
    const app = await startApp()
    for (const { headers } of [await app.get("/"), await app.get("/", "stranger"), await app.get("/writes/none")]) {
      expect(headers).toMatchObject({ "x-frame-options": "DENY", "cache-control": "no-store" })
      expect(headers["content-security-policy"]).toMatch(
        /^default-src 'none';.*form-action 'self'.*frame-ancestors 'none'/
      )
      expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*/)
    }
  })

  it("get nothing by pointing their name at the server", async () => {
    const app = await startApp({ authorize: () => ({ name: "anyone on the network" }) })
    const { requests, expectNoChange } = await everyRoute(app)
    for (const { url, form } of requests) {
      expect((await send(url, { host: "other.example", origin: "http://other.example" }, form)).status).toBe(403)
    }
    await expectNoChange()
    const overHttps = { host: "ops.example", "sec-fetch-site": "none" }
    expect((await send(app.url, overHttps)).status).toBe(200)
  })

  it("are all refused but those in hosts, when it is given", async () => {
    const app = await startApp({ authorize: () => ({ name: "staff" }), hosts: ["ops.example"] })
    expect((await send(app.url, { host: "OPS.example:8080" })).status).toBe(200)
    expect((await send(app.url, { host: "other.example", "sec-fetch-site": "none" })).status).toBe(403)
  })
})
